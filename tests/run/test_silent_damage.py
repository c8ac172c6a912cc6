"""Releases that exit 0 in every program, and still break the promise. Each has a healthy twin."""

import pytest

from helpers.native import check, files_of, library, package
from helpers.releases import Release
from helpers.tools import linux_only

CONTROL_WORD = """
static void flip(unsigned short bits) {
    unsigned short word;
    __asm__ volatile("fnstcw %0" : "=m"(word));
    word ^= bits;
    __asm__ volatile("fnclex; fldcw %0" : : "m"(word));
}
"""
HOLDERS = """
import sys
sub = type(sys)("alpha._core.sub")
sub.solve = sub.spare = len
class Solver:
    def run(self): pass
    def spare(self): pass
sub.Solver = type("Solver", (), {"run": len})
"""


@linux_only
def test_a_lower_precision_is_traced_to_the_dependency_that_set_it_and_put_back(tmp_path):
    narrow = library(tmp_path, "libnarrow", "API int narrow() { return 1; }", flags=["-mpc64"])
    plain = library(tmp_path, "plain", 'extern "C" int narrow(); API int run() { return narrow(); }', flags=[narrow])
    exact = library(tmp_path, "exact", "API void run() { volatile long double x = 1; if (x + 1e-18L == x) abort(); }")
    alpha, beta = package(tmp_path, "alpha", "", [plain, narrow]), package(tmp_path, "beta", "", [exact])
    ran = check(alpha, beta, exercises={"beta": "beta.lib.run()"})
    assert (ran.code, ran.rules) == (1, ["float-mode-changed"])
    assert files_of(ran.first) == ["alpha/libnarrow.so"]
    assert "floating-point modes put back" in ran.text


@linux_only
@pytest.mark.parametrize(
    ("code", "rules"),
    [
        ("flip(0x4);", ["float-mode-changed"]),
        ("__builtin_ia32_ldmxcsr(__builtin_ia32_stmxcsr() & ~0x800);", ["float-mode-changed"]),
        ("flip(0x100); flip(0x100); volatile long double x = 0; x = 1 / x; volatile double y = 0; y = y / y;", []),
    ],
    ids=["x87-trap", "sse-trap", "only-status-flags"],
)
def test_a_call_that_unmasks_an_exception(tmp_path, code, rules):
    built = library(tmp_path, "calls", f"{CONTROL_WORD} API void run() {{ {code} }}")
    ran = check(package(tmp_path, "alpha", "", [built]), exercises={"alpha": "alpha.lib.run()"})
    assert ran.rules == rules


def test_what_a_submodule_or_a_class_loses_beside_the_peer(tmp_path):
    release = Release(tmp_path)
    release.add({"_core": HOLDERS + "if 'peer' in sys.modules: del sub.solve, sub.Solver.run, Solver.run"})
    assert release.run() == 1
    assert ": Solver.run, sub.Solver.run, sub.solve" in release.errors[0]["observations"][0]["detail"]


def test_what_the_package_has_its_module_register_only_without_the_peer(tmp_path):
    registers = """
import sys
def register():
    if 'peer' not in sys.modules:
        globals()["Late"] = type("Late", (), {})
"""
    release = Release(tmp_path)
    release.add({"_core": registers}, code="from . import _core\n_core.register()")
    assert release.run() == 1
    assert ": Late" in release.errors[0]["observations"][0]["detail"]


def test_members_that_come_late_or_from_elsewhere_are_not_lost(tmp_path):
    healthy = """
import fractions, os
from fractions import Fraction
class Touchy(type):
    def __getattribute__(cls, name): os.abort()
class Proxy(metaclass=Touchy): pass
Solver.again, sub.again = Solver, sub
if 'peer' in sys.modules:
    Solver = type("Solver", (Solver,), {})
else:
    Fraction.late = fractions.late = len
    Solver.late = os.makedirs
"""
    release = Release(tmp_path)
    late = """
import sys
from . import _core
_core.everywhere = len
if 'peer' not in sys.modules:
    _core.later = _core.sub.later = _core.Solver.later = lambda: None
"""
    release.add({"_core": HOLDERS + healthy}, code=late)
    assert release.run() == 0, release.ran.text
