"""Rules about which copy of a library the loader hands out."""

import pytest

from coimport.engine.links import linked_pairs
from coimport.scan.inventory import read_wheels
from scan.toolbox import findings, summary, with_toolset

OLD = "int solve(void) { return 1; }"
NEW = OLD + " int solver_open(void) { return 2; }"
CALLS_OLD = "int solve(void); int run(void) { return solve(); }"
CALLS_NEW = "int solver_open(void); int run(void) { return solver_open(); }"


def bundling(tools, name, library_code, module_code, platform="linux", library="libsolver.so.1", flags=()):
    bundled = tools.library(platform, library, library_code, *flags)
    return tools.wheel(name, [bundled, tools.module(platform, "core", module_code, bundled)], platform)


@pytest.mark.parametrize(
    ("platform", "library"), [("linux", "libsolver.so.1"), ("windows", "Solver.dll"), ("macos", "libsolver.dylib")]
)
def test_a_copy_that_lacks_a_needed_symbol_is_an_error(tools, platform, library):
    old = bundling(tools, "old", OLD, CALLS_OLD, platform, library)
    new = bundling(tools, "new", NEW, CALLS_NEW, platform, library)
    (finding,) = findings(new, old)
    assert (finding.rule, finding.severity) == ("library-name-clash", "error")
    assert [culprit.file for culprit in finding.culprits[:2]] == [f"old/{library}", f"new/{library}"]
    assert "solver_open" in finding.message
    assert finding.reproduce == f"coimport check old==1.0 new==1.0 --platform {platform}"


def test_different_copies_that_lack_nothing_are_a_warning(tools):
    wheels = bundling(tools, "old", OLD, CALLS_OLD), bundling(tools, "new", NEW, CALLS_OLD)
    assert summary(*wheels) == [("library-name-clash", "warning")]


@pytest.mark.parametrize(("library", "code"), [("libsolver.so.1", OLD), ("libsolver-0123abcd.so.1", NEW)])
def test_equal_or_hash_named_copies_are_quiet_but_linked(tools, library, code):
    wheels = [bundling(tools, name, each, CALLS_OLD, library=library) for name, each in (("a", OLD), ("b", code))]
    assert summary(*wheels) == []
    assert linked_pairs(read_wheels([*wheels, tools.wheel("c", [tools.module("linux", "c")])])) == {frozenset("ab")}


def test_a_symbol_that_the_other_copys_dependency_supplies_is_not_lacking(tools):
    extra = tools.library("linux", "libextra.so", "int solver_open(void) { return 3; }")
    split = tools.library("linux", "libsolver.so.1", OLD, extra)
    other = tools.wheel("split", [extra, split, tools.module("linux", "core", CALLS_OLD, split)])
    assert summary(other, bundling(tools, "new", NEW, CALLS_NEW)) == [("library-name-clash", "warning")]


def test_a_copy_that_nothing_loads_is_only_a_warning(tools):
    unused = tools.wheel("unused", [tools.library("linux", "libsolver.so.1", OLD), tools.module("linux", "core")])
    assert summary(unused, bundling(tools, "new", NEW, CALLS_NEW)) == [("library-name-clash", "warning")]


@pytest.mark.parametrize(("with_program", "severity"), [(False, "error"), (True, "warning")])
def test_a_wheel_without_modules_loads_its_libraries_unless_a_program_does(tools, tmp_path, with_program, severity):
    (tmp_path / "main.c").write_text("int main(void) { return 0; }")
    tools.run("gcc", tmp_path / "main.c", "-o", tmp_path / "solve")
    bare = tools.wheel("bare", [tools.library("linux", "libsolver.so.1", OLD), *[tmp_path / "solve"] * with_program])
    assert summary(bare, bundling(tools, "new", NEW, CALLS_NEW)) == [("library-name-clash", severity)]


def test_a_library_without_a_soname_that_is_opened_by_path_takes_no_name(tools, tmp_path):
    (tmp_path / "old.c").write_text(OLD)
    tools.run("gcc", "-shared", "-nostdlib", tmp_path / "old.c", "-o", tmp_path / "libsolver.so.1")
    assert summary(tools.wheel("ffi", [tmp_path / "libsolver.so.1"]), bundling(tools, "new", NEW, CALLS_NEW)) == []


def test_a_bundled_copy_of_a_system_library_that_lacks_a_version(tools, tmp_path):
    for version in ("V1", "V2"):
        (tmp_path / version).write_text(f"{version} {{ global: solve; }};")
    system = tools.library("linux", "libsolver.so.1", OLD, f"-Wl,--version-script={tmp_path / 'V2'}")
    user = tools.wheel("user", [tools.module("linux", "core", CALLS_OLD, system)])
    (finding,) = findings(
        user, bundling(tools, "old", OLD, CALLS_OLD, flags=[f"-Wl,--version-script={tmp_path / 'V1'}"])
    )
    assert (finding.severity, finding.culprits[0].file) == ("error", "old/libsolver.so.1")
    assert "version V2" in finding.message


def test_wheels_for_different_systems_or_architectures_never_meet(tools):
    wheels = (
        bundling(tools, "a", OLD, CALLS_OLD, "windows", "x.dll"),
        bundling(tools, "b", NEW, CALLS_NEW, "linux", "x.dll"),
    )
    narrow = tools.library("linux", "x.dll", OLD, "-m32")
    assert summary(*wheels, tools.wheel("c", [narrow])) == []


@pytest.mark.parametrize(
    ("version", "calls", "expected"),
    [((14, 26), CALLS_OLD, ["warning"]), ((14, 26), CALLS_NEW, ["error"]), ((14, 44), CALLS_OLD, [])],
)
def test_a_stale_msvc_runtime(tools, version, calls, expected):
    runtime = tools.library("windows", "msvcp140.dll", OLD, tools.version_resource(*version, 0, 0))
    user = with_toolset(tools.module("windows", "core", calls, tools.library("windows", "MSVCP140.dll", NEW)), 14, 44)
    own_module = with_toolset(tools.module("windows", "gui", CALLS_OLD, runtime), 14, 20)
    wheels = [
        tools.wheel("qt", [runtime], "windows"),
        tools.wheel("gui", [own_module], "windows", requires=["qt"]),
        tools.wheel("user", [user], "windows"),
    ]
    found = findings(*wheels)
    assert [(each.rule, each.severity, each.culprits[0].file) for each in found] == [
        ("stale-msvc-runtime", severity, "qt/msvcp140.dll") for severity in expected
    ]
    assert (frozenset({"gui", "user"}) in linked_pairs(read_wheels(wheels))) == bool(expected)


@pytest.mark.parametrize(("minor", "expected"), [(40, [("stale-bundled-runtime", "warning")]), (51, [])])
def test_a_renamed_msvc_runtime_is_compared_with_its_own_wheel(tools, minor, expected):
    runtime = tools.library("windows", "msvcp140-a4c2229b.dll", OLD, tools.version_resource(14, minor, 0, 0))
    module = with_toolset(tools.module("windows", "core", CALLS_OLD, runtime), 14, 51)
    assert summary(tools.wheel("pkg", [module, runtime], "windows")) == expected


@pytest.mark.parametrize(
    ("second", "entry", "expected"),
    [
        ("libiomp5.so", "__kmpc_fork_call", [("two-openmp-runtimes", "warning")]),
        ("libomp.so", "__kmpc_fork_call", []),
        ("libgomp.so.1", "GOMP_parallel", []),
    ],
)
def test_only_openmp_runtimes_that_abort_are_reported(tools, second, entry, expected):
    one = bundling(tools, "a", "void __kmpc_fork_call(void) {}", "", library="libomp.so")
    other = bundling(tools, "b", f"void {entry}(void) {{}}", "", library=second)
    assert summary(one, other) == expected
    assert linked_pairs(read_wheels([one, other])) == {frozenset("ab")}
