"""How Windows sees a child end, when its parent ignores its exit code. On Linux they run under Wine."""

import sys
import time

import pytest

from coimport.hosts.wine import wine_environment
from coimport.install.environments import provide_environment
from coimport.install.interpreters import find_interpreter
from coimport.model.attempts import Status
from coimport.model.faults import Within
from coimport.model.scenarios import Exercise, Scenario
from coimport.model.targets import Platform
from coimport.probe.prober import Prober
from helpers.tools import require

HEAD = "import ctypes, os, subprocess, sys\npython = [sys.executable, '-c']\n"
# A statically linked C runtime, and Rust, abort with this instruction. It runs no handler.
FAIL_FAST = """
import ctypes
allocate = ctypes.windll.kernel32.VirtualAlloc
allocate.restype = ctypes.c_void_p
code = allocate(None, ctypes.c_size_t(4096), 0x3000, 0x40)
ctypes.memmove(code, bytes([0xCD, 0x29]), 2)
ctypes.CFUNCTYPE(None)(code)()
"""
ACCESS_VIOLATION = """
import ctypes, time
ctypes.windll.kernel32.CreateThread(None, ctypes.c_size_t(0), ctypes.CDLL("ucrtbase").strlen, None, 0, None)
time.sleep(60)
"""
PASSES_IT_ON = f"""
import ctypes, subprocess, sys
code = subprocess.call([sys.executable, "-c", {FAIL_FAST!r}])
ctypes.windll.kernel32.ExitProcess(ctypes.c_uint(code))
"""
ENDS_ON_PURPOSE = """
for code in (3, -1, 0xC000013A - 2**32):  # the last is how Python obeys Ctrl-C
    subprocess.run([*python, f"raise SystemExit({code})"])
waiting = subprocess.Popen([*python, "import time; print(flush=True); time.sleep(60)"], stdout=subprocess.PIPE)
waiting.stdout.readline()
waiting.kill()
waiting.wait()
"""
KEEPS_WRITING = """
import sys, time
for _ in range(600):
    with open(sys.argv[1], "a") as file:
        file.write(".")
    time.sleep(0.05)
"""
LEAVES_ITS_JOB = """
words = [getattr(sys, "_base_executable"), "-c", {script!r}, {file!r}]
subprocess.Popen(words, creationflags=subprocess.CREATE_BREAKAWAY_FROM_JOB | subprocess.DETACHED_PROCESS)
while not os.path.exists({file!r}):
    ctypes.windll.kernel32.Sleep(50)
"""


def windows_prober():
    if sys.platform != "win32":
        require("wine")
        wine_environment()
    return Prober(provide_environment(find_interpreter(Platform.WINDOWS, None), []))


def run(prober, source):
    return prober.run(Scenario((), (Exercise("parent", HEAD + source),)))


@pytest.mark.parametrize(
    ("child", "no_recorder", "code"),
    [(FAIL_FAST, "", "0xC0000409"), (PASSES_IT_ON, "", "0xC0000409"), (ACCESS_VIOLATION, "1", "0xC0000005")],
    ids=["fail-fast", "of a grandchild", "without a recorder"],
)
def test_a_crash_that_only_the_exit_code_tells_is_seen_once(monkeypatch, child, no_recorder, code):
    monkeypatch.setenv("COIMPORT_NO_RECORDER", no_recorder)
    attempt = run(windows_prober(), f"subprocess.run([*python, {child!r}])")
    assert [(each.status, each.within) for each in attempt.incidents] == [(Status.CRASH, Within.CHILD)], attempt.output
    assert code in attempt.incidents[0].detail


def test_a_child_that_ends_or_is_ended_on_purpose_is_no_crash():
    attempt = run(windows_prober(), ENDS_ON_PURPOSE)
    assert (attempt.status, attempt.incidents) == (Status.PASS, ()), attempt.output


def test_a_child_may_leave_its_job_and_still_ends_with_the_run(tmp_path):
    prober, file = windows_prober(), tmp_path / "written"
    attempt = run(prober, LEAVES_ITS_JOB.format(script=KEEPS_WRITING, file=prober.host.path(file)))
    assert attempt.status is Status.PASS, attempt.output
    time.sleep(0.5)
    size = file.stat().st_size
    time.sleep(1)
    assert file.stat().st_size == size
