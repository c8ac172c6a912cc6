"""Faults before the script begins, after it has ended, and in a child that was given few variables."""

import pytest

from helpers.native import ROUNDS, library, package, scripted_binary
from helpers.wheels import make_wheel

EXERCISE = 'exercises."alpha" = "smoke.py"\n'
TESTS = 'test-command = "python {project}/smoke.py"\n'
HEAD = "import atexit, ctypes, os, subprocess, sys, threading\n"
THREAD_FAILS = "thread = threading.Thread(target=lambda: 1 / 0); thread.start(); thread.join()"
ROUNDS_IN_ONE_LINE = "import ctypes; to = ctypes.CDLL('libm.so.6').fesetround; to(0x400); to(0x400000)"
CRASHES_AT_EOF = "[sys.executable, '-c', 'import os, sys; sys.stdin.read(); os.abort()']"
CRASHES = "[sys.executable, '-c', 'import os; os.abort()']"
# Only the end of the process closes this pipe.
PIPE = "reader, writer = os.pipe()\n"


def add_imported_at_start_up(release, core):
    binary, tag = scripted_binary(release.root, "_core", HEAD + core)
    files = {"alpha/_core.so": binary, "alpha/__init__.py": "from . import _core"}
    make_wheel(release.dist, "alpha", files | {"0-alpha.pth": "import alpha"}, tag=tag)


def peer_with_pth(release, code):
    release.peers = [make_wheel(release.root / "other", "peer", {"peer.py": HEAD + code, "0-0.pth": "import peer"})]


@pytest.mark.parametrize(
    ("core", "told"),
    [
        (ROUNDS, "changes how floats are rounded"),
        (THREAD_FAILS, "in a thread"),
        ("if not os.fork(): os.abort()\nos.wait()", "in a child process"),
    ],
    ids=["float", "thread", "fork"],
)
def test_a_fault_of_an_import_that_a_pth_file_makes(release, core, told):
    add_imported_at_start_up(release, core)
    assert release.run() == 1, release.ran.text
    assert told in release.ran.text
    assert "peer carries on" not in release.ran.text


@pytest.mark.parametrize(
    "core",
    ["if 'peer' not in sys.modules:\n    class Wanted: pass", f"if 'peer' in sys.modules: {THREAD_FAILS}"],
    ids=["lacks-a-class", "thread"],
)
def test_a_clash_between_two_pth_files_is_not_the_peers_own(release, core):
    add_imported_at_start_up(release, core)
    peer_with_pth(release, "")
    assert release.run() == 1, release.ran.text


@pytest.mark.parametrize("code", [THREAD_FAILS, ROUNDS], ids=["thread", "float"])
def test_a_fault_of_a_peers_own_pth_file_blocks_nothing(release, code):
    add_imported_at_start_up(release, "")
    peer_with_pth(release, code)
    assert release.run() == 0, release.ran.text


def test_a_fork_handler_that_changes_the_float_mode(release):
    release.add({"_core": f"{HEAD}os.register_at_fork(after_in_parent=lambda: {ROUNDS})"})
    assert release.run() == 1, release.ran.text
    assert release.errors[0]["rule"] == "float-mode-changed"
    assert [culprit["distribution"] for culprit in release.errors[0]["culprits"]] == ["alpha"]


def test_a_peers_fork_handler_blocks_nothing(release):
    code = f"{HEAD}os.register_at_fork(after_in_parent=lambda: {ROUNDS})"
    release.peers = [make_wheel(release.root / "other", "peer", {"peer.py": code})]
    release.add({"_core": ""})
    assert release.run() == 0, release.ran.text


@pytest.mark.parametrize(
    ("config", "script"),
    [
        (EXERCISE, f"{PIPE}subprocess.Popen({CRASHES_AT_EOF}, stdin=reader, start_new_session=True)"),
        (EXERCISE, f"{PIPE}if not os.fork(): os.close(writer); os.read(reader, 1); os.abort()"),
        (TESTS, f"{PIPE}subprocess.Popen({CRASHES_AT_EOF.replace('os, sys', 'alpha, os, sys')}, stdin=reader)"),
        (EXERCISE, f"subprocess.run({CRASHES}, env={{}})"),
        (EXERCISE, f"os.waitpid(os.posix_spawn(sys.executable, {CRASHES}, {{'HOME': '/'}}), 0)"),
        (EXERCISE, f"os.environ.clear(); os.spawnv(os.P_WAIT, sys.executable, {CRASHES})"),
    ],
    ids=["outlives", "fork-outlives", "outlives-the-tests", "no-variables", "posix-spawn", "variables-cleared"],
)
def test_a_crash_of_a_child(release, config, script):
    release.add({"_core": ""}, code="from . import _core")
    assert release.run(config, {"smoke.py": f"{HEAD}import alpha\n{script}"}) == 1, release.ran.text
    assert "SIGABRT in a child process" in release.ran.text


def test_healthy_helpers_that_outlive_their_parent(release):
    script = f"""{HEAD}import alpha, multiprocessing.resource_tracker
multiprocessing.resource_tracker.ensure_running()
subprocess.Popen([sys.executable, '-c', 'import time; time.sleep(600)'])
subprocess.run([sys.executable, '-c', 'import os; assert os.environ["A"] == "1"'], env={{b'A': b'1'}}, check=True)
"""
    release.add({"_core": ""})
    assert release.run(TESTS, {"smoke.py": script}) == 0, release.ran.text


def test_a_helper_that_holds_a_lock_is_gone_before_the_next_exercise(release):
    script = f"""{HEAD}import fcntl, time
lock = os.open({str(release.root / "lock")!r}, os.O_CREAT | os.O_WRONLY)
fcntl.flock(lock, fcntl.LOCK_EX | fcntl.LOCK_NB)
{PIPE}if not os.fork(): os.close(writer); os.read(reader, 1); time.sleep(0.05); os._exit(0)
"""
    release.add({"_core": ""})
    assert release.run(EXERCISE, {"smoke.py": script}) == 0, release.ran.text


def test_an_exit_handler_of_threading_that_raises(release):
    release.add({"_core": f"{HEAD}threading._register_atexit(lambda: 1 / 0)"})
    assert release.run() == 1, release.ran.text
    assert "in an atexit handler" in release.errors[0]["observations"][0]["detail"]


def add_with_pth(release, line):
    binary, tag = scripted_binary(release.root, "_core")
    files = {"alpha/_core.so": binary, "alpha/__init__.py": "from . import _core", "start.pth": line}
    make_wheel(release.dist, "alpha", files, tag=tag)


@pytest.mark.parametrize(
    ("line", "rule"),
    [
        (ROUNDS_IN_ONE_LINE, "float-mode-changed"),
        (f"{ROUNDS_IN_ONE_LINE}; import alpha", "float-mode-changed"),
        ("import alpha_missing", "fails-alone"),
    ],
    ids=["float", "float-and-import", "raises"],
)
def test_a_fault_of_a_pth_files_own_line(release, line, rule):
    add_with_pth(release, line)
    error = release.one_error()
    culprit = error["culprits"][0]
    assert (error["rule"], culprit["distribution"], culprit["file"]) == (rule, "alpha", "start.pth")


@pytest.mark.parametrize("line", [ROUNDS_IN_ONE_LINE, "import peer_missing"], ids=["float", "raises"])
def test_a_fault_of_a_peers_pth_line_blocks_nothing(release, line):
    # setuptools writes such a line for a namespace, and it reads a variable of its caller.
    add_with_pth(release, "import sys; sys._getframe(1).f_locals['sitedir']")
    release.peers = [make_wheel(release.root / "other", "peer", {"peer.py": "", "peer.pth": line})]
    assert release.run(TESTS, {"smoke.py": "import alpha"}) == 0, release.ran.text


@pytest.mark.parametrize("moment", ["before", "after_in_parent", "after_in_child"])
def test_a_fork_handler_that_raises(release, moment):
    release.add({"_core": ""}, code=f"{HEAD}os.register_at_fork({moment}=lambda: 1 / 0)")
    error = release.one_error()
    assert error["culprits"][0]["distribution"] == "alpha"
    assert "in a fork handler" in error["observations"][0]["detail"]


def test_a_peers_fork_handler_that_raises_blocks_nothing(release):
    code = f"{HEAD}os.register_at_fork(after_in_child=lambda: 1 / 0)"
    release.peers = [make_wheel(release.root / "other", "peer", {"peer.py": code})]
    release.add({"_core": ""}, code=f"{HEAD}import logging, random\nos.register_at_fork(before=lambda: None)")
    assert release.run() == 0, release.ran.text


@pytest.mark.parametrize(("handler", "code"), [("signal(SIGABRT, SIG_DFL); abort();", 1), ("_exit(0);", 1), ("", 0)])
def test_a_fork_while_nobody_collects_its_status(release, tmp_path, handler, code):
    source = "#include <signal.h>\nAPI void start() { signal(SIGCHLD, SIG_IGN); pthread_atfork(0, 0, [] { %s }); }"
    package(release.dist, "alpha", "lib.start()", [library(tmp_path, "forks", source % handler)])
    assert release.run() == code, release.ran.text
    assert all("loses its child" in error["message"] for error in release.errors)
