"""How macOS and musl see a child end, when its parent ignores its exit code."""

import json
import os
import subprocess
import sys

import pytest

from helpers.tools import Ran, posix_only, write_files

pytestmark = posix_only
AT_EXIT = "import ctypes; libc = ctypes.CDLL(None); libc.__cxa_atexit(libc.{}, {}, None)"
TRAP = "import os, signal; os.kill(os.getpid(), signal.SIGTRAP)"
WAITS = "import time; print(flush=True); time.sleep(600)"
STARTS = {
    "directly": "subprocess.run(child)",
    "by a shell": "os.system(shlex.join(child) + '; true')",
}


def why(folder, parent, child=""):
    head = f"import os, shlex, subprocess, sys\nchild = [sys.executable, '-c', {child!r}]\n"
    write_files(folder, {"app.py": head + parent})
    words = [sys.executable, "-m", "coimport", "why", "--once", "--json=result.json", "--", sys.executable, "app.py"]
    variables = os.environ | {"COIMPORT_NO_RECORDER": "1"}
    done = subprocess.run(words, cwd=folder, env=variables, input="", capture_output=True, text=True)
    return Ran(done.returncode, done.stdout + done.stderr, json.loads((folder / "result.json").read_text()))


@pytest.mark.parametrize("start", STARTS)
@pytest.mark.parametrize("child", [AT_EXIT.format("abort", None), TRAP], ids=["abort at exit", "trap"])
def test_a_child_that_crashes_fails_the_command(tmp_path, start, child):
    ran = why(tmp_path, STARTS[start], child)
    assert ran.code == 1, ran.text
    assert "child process" in ran.text


def test_a_child_that_was_never_seen_to_finish_is_no_pass(tmp_path):
    ran = why(tmp_path, STARTS["by a shell"], "import os; os.system(f'kill -9 {os.getpid()}')")
    assert ran.code == 3, ran.text
    assert "never seen to finish" in ran.result["incomplete"][0]["message"]


def test_a_child_that_ends_or_is_ended_on_purpose_is_no_crash(tmp_path):
    parent = f"""
import multiprocessing, signal, time
def waiting(**options):
    process = subprocess.Popen([sys.executable, "-c", {WAITS!r}], stdout=subprocess.PIPE, **options)
    process.stdout.readline()
    return process
if __name__ == "__main__":
    for end in (subprocess.Popen.terminate, subprocess.Popen.kill):
        end(process := waiting())
        process.wait()
    os.killpg(waiting(start_new_session=True).pid, signal.SIGKILL)
    for code in ("import os; os._exit(0)", "import os; os.execlp('true', 'true')", "raise SystemExit(3)"):
        os.system(shlex.join([sys.executable, "-c", code]) + "; true")
    subprocess.run([sys.executable, "-c", {AT_EXIT.format("_exit", None)!r}])
    subprocess.run(["true"], preexec_fn=os.getpid)
    for method in ("fork", "spawn"):
        with multiprocessing.get_context(method).Pool(2) as pool:
            pool.apply(time.sleep, [0])
"""
    ran = why(tmp_path, parent)
    assert ran.code == 0, ran.text
