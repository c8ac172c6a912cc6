"""`coimport isolate`."""

import codecs

import pytest

from coimport.errors import UsageError
from coimport.isolation.permanent import Define, cmake_block, meson_lines, setuptools_lines, with_block
from coimport_buildcfg.tags import module_tag
from helpers.projects import cmake_project, ids_of, light_helper, light_module
from helpers.tools import coimport

HELPER = """
add_library(helper STATIC helper.cpp)
target_link_libraries(helper PRIVATE pybind11::module)
target_link_libraries(_a PRIVATE helper)
"""


def test_the_applied_lines_isolate_a_build_that_coimport_leaves_alone(tmp_path, build):
    files = {"helper.cpp": light_helper("helper")}
    project = cmake_project(tmp_path, {"_a": light_module("_a", ["helper"])}, cmake=HELPER, files=files)
    before = (project / "CMakeLists.txt").read_text()
    printed = coimport("isolate", project, with_json=False)
    assert (printed.code, (project / "CMakeLists.txt").read_text()) == (0, before)
    assert coimport("isolate", project, "--apply", with_json=False).code == 0
    assert (project / "CMakeLists.txt").read_text().removeprefix(before).strip() in printed.text
    assert module_tag("pkg", "pkg._a") in ids_of(build(project, "--no-isolate"))["pkg._a"]


def test_applying_twice_changes_nothing_and_keeps_the_files_form():
    script = codecs.BOM_UTF8 + "project(café)\r\n# last".encode()
    first, second = (cmake_block([Define("_a", tag, False)]) for tag in ("one", "two"))
    once = with_block(script, first)
    assert once.startswith(script + b"\r\n")
    assert b"\n" not in once.replace(b"\r\n", b"")
    assert with_block(once, first) == once
    assert with_block(once + b"after()", second) == with_block(script, second) + b"after()"


def test_a_block_without_its_end_is_refused():
    block = cmake_block([Define("_a", "tag", False)])
    with pytest.raises(UsageError):
        with_block(block.rpartition("\n")[0].encode(), block)


def test_the_lines_for_other_back_ends():
    defines = [Define("pkg._a", "one", False), Define("pkg._b", "two", True)]
    assert """define_macros=[('PYBIND11_COMPILER_TYPE', '"_one"')],""" in setuptools_lines(defines)
    assert "cpp_args: ['-DNB_DOMAIN=two']," in meson_lines(defines)
