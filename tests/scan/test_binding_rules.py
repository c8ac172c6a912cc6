"""State that binding libraries share between modules."""

import pytest

from coimport.engine.links import linked_pairs
from coimport.scan.inventory import read_wheels
from scan.toolbox import findings, summary, universal

ALLOCATES = "void *malloc(unsigned long long); void *run(void) { return malloc(1); }"


def holding(*strings):
    return "".join(f'const char text{index}[] = "{text}";' for index, text in enumerate(strings))


def test_healthy_sharing_is_one_warning_per_id(tools, samples):
    wheels = [tools.wheel(name, [samples["linux"]]) for name in "abc"]
    wheels.append(tools.wheel("d", [tools.module("linux", "core", holding("__pybind11_internals_v11_own__"))]))
    (finding,) = findings(*wheels)
    assert (finding.rule, finding.severity) == ("shared-internals", "warning")
    assert finding.message.startswith("a, b and c share the pybind11 internals v11_mine. That is common")
    assert linked_pairs(read_wheels(wheels)) == {frozenset("ab"), frozenset("ac"), frozenset("bc")}


def test_a_static_runtime_is_named_first(tools):
    code = holding("__pybind11_internals_v4_msvc__")
    runtime = tools.library("windows", "msvcp140.dll", "void lock(void) {}")
    dynamic = tools.module("windows", "core", code + "void lock(void); void run(void) { lock(); }", runtime)
    static = tools.module("windows", "core", code)
    (finding,) = findings(tools.wheel("a", [dynamic], "windows"), tools.wheel("b", [static], "windows"))
    assert "b has msvc (static) and a has msvc" in finding.message
    assert finding.culprits[0].distribution == "b"


def test_universal_binaries_give_one_finding(tools, samples):
    intel = tools.module("macos", "core", arch="x86_64")
    wheels = [tools.wheel(name, {f"{name}/core.so": universal(intel, samples["macos"])}, "macos") for name in "ab"]
    assert summary(*wheels) == [("shared-internals", "warning")]


def test_two_ids_in_one_binary(tools):
    module = tools.module(
        "linux", "core", holding("__pybind11_internals_v11_own__", "__pybind11_internals_v11_system__")
    )
    assert summary(tools.wheel("a", [module])) == [("two-internals-ids", "warning")]


@pytest.mark.parametrize(
    ("table", "runtime", "reported", "linked"),
    [("", "-lmsvcrt-os", True, True), ("", "-lucrt", False, True), ("own", "-lmsvcrt-os", False, False)],
)
def test_a_swig_table_across_c_runtimes(tools, table, runtime, reported, linked):
    capsule = "swig_runtime_data5.type_pointer_capsule"
    modern = tools.wheel("a", [tools.module("windows", "core", holding(capsule) + ALLOCATES, "-lucrt")], "windows")
    other = tools.wheel(
        "b", [tools.module("windows", "core", holding(capsule + table) + ALLOCATES, runtime)], "windows"
    )
    found = [(each.rule, each.culprits[0].distribution) for each in findings(modern, other)]
    assert found == [("shared-swig-table", "b")] * reported
    assert bool(linked_pairs(read_wheels([modern, other]))) == linked
