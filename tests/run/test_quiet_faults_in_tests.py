"""Faults that end nothing, where only the project's tests, or a child in an isolated Python, can show them."""

import platform
import shutil

import pytest

from helpers.adopters import offline_index
from helpers.native import library, package, solver_user

TESTS = 'test-command = "python {project}/check.py"\n'
FLUSHES = "API void flush() { __builtin_ia32_ldmxcsr(__builtin_ia32_stmxcsr() | 0x8040); }"
SHUNS_THE_PEER = "import sys\nif 'peer' in sys.modules and hasattr(sys, 'testing'): raise ImportError('taken')"
TRIES_FAST = "import sys\nsys.testing = True\ntry:\n    import alpha._fast\nexcept ImportError:\n    pass\n"
x86_only = pytest.mark.skipif(platform.machine() != "x86_64", reason="sets the mode with an x86 instruction")


def add_a_late_solver(release, tmp_path):
    """Add `beta`, whose `work` loads a library that needs a libsolver, as the peer's does."""
    release.peers = [solver_user(tmp_path / "theirs", "peer", ["more", "solve"])]
    solver_user(tmp_path / "ours", "beta", ["solve"])
    built = tmp_path / "ours/beta"
    front = library(built, "front", "API void work(const char *path) { OPEN(path); }")
    code = "def work():\n    lib.work(os.fsencode(here + '/beta.so'))"
    wheel = package(tmp_path / "late", "beta", code, [front, built / "beta.so", built / "libsolver.so"])
    release.dist.mkdir()
    shutil.copy(wheel, release.dist)


def test_a_peers_copy_of_a_library_in_one_process_of_several(release, tmp_path):
    add_a_late_solver(release, tmp_path)
    child = "subprocess.run([sys.executable, '-c', 'import beta; beta.work()'])"
    assert release.run(TESTS, {"check.py": f"import subprocess, sys\n{child}"}) == 1, release.ran.text
    assert [error["rule"] for error in release.errors] == ["library-name-clash"]


def test_a_binary_that_fails_to_load_behind_try(release):
    release.add({"_fast": SHUNS_THE_PEER})
    assert release.run(TESTS, {"check.py": TRIES_FAST}) == 1, release.ran.text
    (error,) = release.errors
    assert "hid this error" in error["observations"][0]["detail"]
    assert error["rule"] == "unexplained-clash"
    assert "only when peer is imported first" in error["message"]


def test_a_waived_quiet_fault_hides_no_other(release, tmp_path):
    add_a_late_solver(release, tmp_path)
    release.add({"_fast": SHUNS_THE_PEER})
    waiver = '[[waivers]]\nrule = "unexplained-clash"\nculprit = "_fast.so"\nreason = "known"\n'
    assert release.run(TESTS + waiver, {"check.py": f"{TRIES_FAST}import beta\nbeta.work()"}) == 1, release.ran.text
    assert [error["rule"] for error in release.errors] == ["library-name-clash"], release.ran.text


@x86_only
def test_an_import_that_changes_the_float_mode(release, tmp_path):
    code = "if hasattr(sys, 'testing'): lib.flush()"
    package(release.dist, "alpha", code, [library(tmp_path, "libflush", FLUSHES)])
    assert release.run(TESTS, {"check.py": "import sys\nsys.testing = True\nimport alpha"}) == 1, release.ran.text
    assert [error["rule"] for error in release.errors] == ["float-mode-changed"]


@x86_only
@pytest.mark.parametrize("when", ["lib.flush()", ""], ids=["import", "call"])
def test_what_the_tests_and_their_requirements_do_is_no_fault(release, tmp_path, when):
    package(tmp_path / "index", "checker", when, [library(tmp_path, "libflush", FLUSHES)])
    release.add({"_fast": "import sys\nif hasattr(sys, 'testing'): raise ImportError('on purpose')", "_core": ""})
    files = {"check.py": f"import checker\nchecker.lib.flush()\nimport alpha._core\n{TRIES_FAST}"}
    config = f'test-requires = ["checker"]\n{TESTS}'
    assert release.run(config, files, env=offline_index(tmp_path / "index")) == 0, release.ran.text
    assert ("left the floating-point mode changed" in release.ran.text) == (not when)


@pytest.mark.parametrize(
    "start",
    ["[sys.executable, '-I', '-c', code]", "[sys.executable, '-c', code], env={**os.environ, 'PYTHONPATH': 'own'}"],
    ids=["isolated", "own-path"],
)
def test_a_crash_in_an_exercises_isolated_child(release, start):
    release.add({"_core": "import os\ndef work(): os.abort()"})
    smoke = f"import os, subprocess, sys\ncode = 'import alpha._core; alpha._core.work()'\nsubprocess.run({start})"
    assert release.run('exercises."alpha._core" = "smoke.py"', {"smoke.py": smoke}) == 1, release.ran.text
    assert "in a child process" in release.errors[0]["observations"][0]["detail"]
