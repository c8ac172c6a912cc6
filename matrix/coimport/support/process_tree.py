"""Keeps track of running children, so that none outlives a deadline, Ctrl-C or coimport itself."""

import atexit
import contextlib
import os
import signal
import subprocess
import sys
import threading
import uuid
from collections.abc import Iterator
from pathlib import Path

MARK_NAME = "COIMPORT_OWNER"
MARK = uuid.uuid4().hex

_lock = threading.Lock()
_running: set[int] = set()
_reaper: subprocess.Popen[bytes] | None = None


@contextlib.contextmanager
def tracked(process: subprocess.Popen[bytes]) -> Iterator[None]:
    """`process` leads its own group. Whatever is left of the group on the way out is killed."""
    with _lock:
        _running.add(process.pid)
        _tell_reaper(f"+{process.pid}")
    try:
        yield
    finally:
        if sys.platform != "win32" or process.poll() is None:
            kill_tree(process.pid)
        process.wait()
        with _lock:
            _running.discard(process.pid)
            _tell_reaper(f"-{process.pid}")


def base_python() -> str:
    """Returns coimport's interpreter itself. On Windows a virtual environment's is a launcher with a job of its own."""
    return str(getattr(sys, "_base_executable", sys.executable))


def new_mark() -> str:
    return uuid.uuid4().hex


@contextlib.contextmanager
def tracked_until_it_ends(process: subprocess.Popen[bytes], mark: str) -> Iterator[None]:
    """For a process in coimport's own group, with `mark` in its variables. If it ends, what it left runs on."""
    with _lock:
        _tell_reaper(f"+{process.pid} {MARK_NAME}={mark}")
    try:
        yield
    finally:
        if process.poll() is None:
            kill_marked(process, mark)
        with _lock:
            _tell_reaper(f"-{process.pid}")


def kill_marked(process: subprocess.Popen[bytes], mark: str) -> None:
    """Kills a process that leads no group, and the others that carry its mark."""
    from coimport.support.standalone import reaper

    process.kill()
    reaper.kill_marked(f"{MARK_NAME}={mark}")
    process.wait()


def kill_tree(pid: int) -> None:
    if sys.platform == "win32":
        subprocess.run(["taskkill", "/F", "/T", "/PID", str(pid)], capture_output=True, check=False)
    else:
        with contextlib.suppress(ProcessLookupError, PermissionError):
            os.killpg(pid, signal.SIGKILL)


def kill_all() -> None:
    with _lock:
        running = list(_running)
    for pid in running:
        kill_tree(pid)


def _tell_reaper(line: str) -> None:
    global _reaper
    if os.name == "nt":  # there each scenario's job object does this
        return
    if _reaper is None:
        script = Path(__file__).with_name("standalone") / "reaper.py"
        _reaper = subprocess.Popen(
            [sys.executable, "-I", "-S", str(script), f"{MARK_NAME}={MARK}"],
            stdin=subprocess.PIPE,
            stdout=subprocess.DEVNULL,
            stderr=subprocess.DEVNULL,
            bufsize=0,
            start_new_session=True,
        )
        atexit.register(_reaper.communicate)
    assert _reaper.stdin is not None
    with contextlib.suppress(BrokenPipeError):
        _reaper.stdin.write(f"{line}\n".encode())
