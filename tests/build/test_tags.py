import re
import subprocess

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from coimport_buildcfg.policy import TagPolicy, merge_groups
from coimport_buildcfg.request import PACKAGE
from coimport_buildcfg.tags import MARK, group_tag, module_tag, wheel_tag
from helpers.tools import require

seeded = settings(derandomize=True, max_examples=150, deadline=None, database=None)
distributions = st.from_regex(r"[A-Za-z0-9]([A-Za-z0-9._-]{0,40}[A-Za-z0-9])?", fullmatch=True)
modules = st.lists(st.text("ab_é9", min_size=1, max_size=20), min_size=1, max_size=4).map(".".join)


@seeded
@given(distributions, modules)
def test_a_tag_is_valid_in_an_id_and_as_a_c_identifier(distribution, module):
    tag = module_tag(distribution, module)
    assert re.fullmatch(r"[a-z][a-z0-9]*(_[a-z0-9]+)*", tag)
    assert MARK.fullmatch(tag[-13:])


@seeded
@given(distributions, modules, modules)
def test_different_modules_get_different_tags(distribution, one, other):
    assert (module_tag(distribution, one) == module_tag(distribution, other)) == (one == other)


def test_punctuation_counts_in_a_module_name_but_not_in_a_distribution_name():
    assert len({module_tag("p", name) for name in ("a.b_c", "a_b.c", "a.b.c", "a._b.c", "A.b.c")}) == 5
    assert module_tag("My.Dist", "m") == module_tag("my-dist", "m") != module_tag("mydist", "m")


def test_scope_groups_and_keep():
    policy = TagPolicy("p", groups=[["p.b", "p.a"]], keep=["p.k"])
    assert policy.tag_for("p.a") == policy.tag_for("p.b") == group_tag("p", ["p.a", "p.b"])
    assert policy.tag_for("p.c") == module_tag("p", "p.c") != policy.tag_for("p.a")
    assert policy.tag_for("p.k") is None
    whole = TagPolicy("p", "wheel", keep=["p.k"])
    assert [whole.tag_for(name) for name in ("p.a", "p.c", "p.k")] == [wheel_tag("p"), wheel_tag("p"), None]
    assert TagPolicy("p", "none").tag_for("p.a") is None


def test_groups_with_a_member_in_common_merge():
    assert merge_groups(["ab", "de", "cb", "f", "ce", "xy"]) == (tuple("abcde"), ("x", "y"))


@pytest.mark.parametrize(
    ("distribution", "names"),
    [("My.Pkg", ["my_pkg._core"]), ("3d", ["x._b", "x._a"]), ("p", []), ("pk", ["pkg._long" + "_name" * 12])],
)
def test_the_cmake_function_makes_the_same_tags(tmp_path, distribution, names):
    require("cmake")
    script = tmp_path / "script.cmake"
    script.write_text(f"""
        include("{PACKAGE.as_posix()}/cmake/CoimportIsolate.cmake")
        function(target_compile_definitions)
          message("${{ARGV}}")
        endfunction()
        coimport_isolate(target DISTRIBUTION {distribution} MODULES {" ".join(names)})
    """)
    said = subprocess.run(["cmake", "-P", script], capture_output=True, text=True, check=True).stderr
    assert f'PYBIND11_COMPILER_TYPE="_{group_tag(distribution, names) if names else wheel_tag(distribution)}"' in said
