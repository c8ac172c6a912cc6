"""Exports that capture another wheel's calls."""

import pytest

from coimport.engine.links import linked_pairs
from coimport.scan import symbols
from coimport.scan.inventory import read_library, read_wheels
from scan.toolbox import findings, summary

LEAK = [("leaked-cxx-runtime", "warning")]
USES_LOCALE = 'void make(void *) __asm__("_ZNSt6localeC1Ev"); void run(void *at) { make(at); }'
STATIC = USES_LOCALE + '__attribute__((visibility("hidden"))) void *__dso_handle;'
UNIQUE = '__asm__(".data; .globl {0}; .type {0}, @gnu_unique_object; {0}: .long 0; .text");'


def test_an_exported_static_libstdcxx_needs_a_victim(tools):
    leaker = tools.module("linux", "core", STATIC, "-l:libstdc++.a")
    sealed = tools.module("linux", "core", STATIC, "-l:libstdc++.a", "-Wl,--exclude-libs,ALL")
    assert symbols.exports_cxx_runtime(read_library(leaker))
    assert read_library(leaker).cxx_runtime == "libstdc++ (static)"
    victim = tools.wheel("victim", [tools.module("linux", "core", USES_LOCALE, "-lstdc++")])
    plain, leaky = tools.wheel("plain", [tools.module("linux", "core")]), tools.wheel("leaky", [leaker])
    (finding,) = findings(victim, leaky, plain)
    assert (finding.rule, finding.culprits[0].file) == ("leaked-cxx-runtime", "leaky/core.so")
    assert linked_pairs(read_wheels([victim, leaky, plain])) == {frozenset({"leaky", "victim"})}
    assert summary(leaky, plain) == []
    assert summary(tools.wheel("sealed", [sealed]), victim) == []


def test_a_part_of_the_runtime_beside_the_shared_one(tools):
    part = 'void fini(void) __asm__("_ZNSt13random_device7_M_finiEv"); void fini(void) {}'
    wheels = [
        tools.wheel(name, [tools.module("linux", "core", code, "-lstdc++")]) for name, code in (("a", part), ("b", ""))
    ]
    assert summary(*wheels) == LEAK


@pytest.mark.parametrize(("name", "expected"), [("_ZN4json8registryE", LEAK), ("_ZZNSt8__detail5tableEvE1t", [])])
def test_a_unique_symbol_in_two_wheels(tools, name, expected):
    module = tools.module("linux", "core", UNIQUE.format(name))
    assert summary(tools.wheel("a", [module]), tools.wheel("b", [module])) == expected


@pytest.mark.parametrize(
    ("code", "expected"),
    [("sys.setdlopenflags(os.RTLD_GLOBAL)", LEAK), ("ctypes.CDLL('core.so', ctypes.RTLD_GLOBAL)", LEAK), ("", [])],
)
def test_equal_exports_matter_only_under_rtld_global(tools, code, expected):
    module = tools.module("linux", "core", "int helper(void) { return 1; }")
    assert (
        summary(tools.wheel("a", {"a/__init__.py": code, "a/core.so": module}), tools.wheel("b", [module])) == expected
    )


def test_an_export_that_a_system_library_binds_to(tools):
    own = tools.module("linux", "core", "int omp_get_num_threads(void) { return 1; }", "-lgomp")
    calls = "int omp_get_num_threads(void); int run(void) { return omp_get_num_threads(); }"
    assert summary(tools.wheel("a", [own]), tools.wheel("b", [tools.module("linux", "core", calls, "-lgomp")])) == LEAK
