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
