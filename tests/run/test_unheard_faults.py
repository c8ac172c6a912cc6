"""Faults that no handler or hook of coimport's hears of, since it cannot run or a package has replaced it."""

import sys

import pytest

from helpers.native import library, package
from helpers.tools import posix_only

EXERCISE = 'exercises."alpha" = "smoke.py"\n'
TESTS = 'test-command = "python {project}/smoke.py"\n'
CRASHES = """
#include <pthread.h>
#include <signal.h>
static void again(int number) { signal(number, SIG_DFL); raise(number); }
static int deeper(int depth) { volatile char block[999]; block[0] = depth; return deeper(depth + 1) + block[0]; }
static volatile bool is_doomed;
__attribute__((destructor)) static void last() { if (is_doomed) raise(SIGSEGV); }
API void handled() { signal(SIGSEGV, again); *(volatile int *) 0 = 1; }
API void late() { signal(SIGSEGV, SIG_DFL); is_doomed = true; }
API void overflow() { deeper(0); }
API void blocked() { sigset_t all; sigfillset(&all); pthread_sigmask(SIG_BLOCK, &all, 0); *(volatile int *) 0 = 1; }
"""
HEAD = """import alpha, multiprocessing, os, shlex, signal, subprocess, sys, time
def python(code):
    return [sys.executable, "-c", "import alpha, os, threading, time; " + code]
"""
CHILDREN = {
    "overflow": "subprocess.run(python('threading.Thread(target=alpha.lib.overflow).start()'))",
    "blocked": "subprocess.run(python('alpha.lib.blocked()'))",
    "late": "subprocess.run(python('alpha.lib.late()'))",
    "fork": "if not os.fork(): alpha.lib.handled()\nos.wait()",
    "shell": "os.system(shlex.join(python('alpha.lib.handled()')) + '; true')",
}
ON_PURPOSE = """
def waiting(**options):
    process = subprocess.Popen(python("print(flush=True); time.sleep(600)"), stdout=subprocess.PIPE, **options)
    process.stdout.readline()
    return process
if __name__ == "__main__":
    for end in (subprocess.Popen.terminate, subprocess.Popen.kill):
        end(process := waiting())
        process.wait()
    os.killpg(waiting(start_new_session=True).pid, signal.SIGKILL)
    os.system(f"kill -9 {waiting().pid}")
    for code in ("os._exit(0)", "os.execlp('true', 'true')", "import ctypes; ctypes.CDLL(None)._exit(0)"):
        os.system(shlex.join(python(code)) + "; true")
    subprocess.run(["sh", "-c", "kill -SEGV $$"], preexec_fn=os.getpid)
    with multiprocessing.get_context("fork").Pool(2) as pool:
        pool.apply(time.sleep, [0])
    waiting()
"""
DEAF = "import _thread, atexit, sys, time\nsys.unraisablehook = lambda arguments: None\n"


@pytest.fixture
def crashing(release, tmp_path):
    package(release.dist, "alpha", "", [library(tmp_path, "libcrashes", CRASHES)])
    return release


@posix_only
@pytest.mark.parametrize("child", ["overflow", "blocked", "late", "fork"])
def test_a_crash_of_an_exercises_child(crashing, child):
    assert crashing.run(EXERCISE, {"smoke.py": HEAD + CHILDREN[child]}) == 1, crashing.ran.text
    assert "in a child process" in crashing.errors[0]["observations"][0]["detail"]


@posix_only
def test_a_crash_that_only_a_shell_was_told_of_is_no_pass(crashing):
    assert crashing.run(EXERCISE, {"smoke.py": HEAD + CHILDREN["shell"]}) == 3, crashing.ran.text
    assert "never seen to finish" in crashing.ran.text


@pytest.mark.skipif(sys.platform != "linux", reason="the recorder is preloaded into the shell")
def test_a_shell_of_the_tests_tells_of_a_crash(crashing):
    assert crashing.run(TESTS, {"smoke.py": HEAD + CHILDREN["shell"]}) == 1, crashing.ran.text
    assert "SIGSEGV" in crashing.ran.text


@pytest.mark.skipif(sys.platform != "linux", reason="the recorder is preloaded into the shell")
def test_children_that_end_or_are_ended_on_purpose(crashing):
    assert crashing.run(TESTS, {"smoke.py": HEAD + ON_PURPOSE}) == 0, crashing.ran.text


@pytest.mark.parametrize(
    ("code", "where"),
    [
        ("atexit.register(lambda: 1 / 0)", "in an atexit handler"),
        ("_thread.start_new_thread(lambda: 1 / 0, ()); time.sleep(0.2)", "in a thread"),
    ],
    ids=["atexit", "thread"],
)
def test_an_exception_behind_a_replaced_hook(release, code, where):
    release.add({"_core": DEAF + code})
    assert release.run() == 1, release.ran.text
    assert where in release.errors[0]["observations"][0]["detail"]


def test_handlers_are_registered_and_unregistered_as_ever(release):
    code = "def bad(): 1 / 0\nassert atexit.register(bad) is bad\natexit.unregister(bad)\n"
    release.add({"_core": DEAF + code + "atexit.register(lambda self, function: None, self=1, function=2)"})
    assert release.run() == 0, release.ran.text
