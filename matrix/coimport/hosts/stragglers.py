"""Gives the processes that a program left running a short time to end, since one may yet crash. For POSIX systems."""

import contextlib
import os
import sys
import time
from collections.abc import Callable, Sequence
from pathlib import Path

# Only Linux tells whether a process is at work. A daemon costs each program the first of these.
_SECONDS_ASLEEP = 1.0 if sys.platform == "linux" else 2.0
_SECONDS_IN_ALL = 5.0
_SECONDS_BETWEEN_LOOKS = 0.01
_AT_WORK = {"R", "D"}


def wait_for_stragglers(group: int, known: Callable[[], Sequence[int]]) -> None:
    """`known` lists those that are running and may have left the group."""
    deadline, asleep = time.monotonic() + _SECONDS_IN_ALL, 0.0
    while asleep < _SECONDS_ASLEEP and time.monotonic() < deadline:
        looked = time.monotonic()
        # One may start another and end in the middle of a look, so an empty look is repeated.
        states = _states(group, known()) or _states(group, known())
        if not states:
            return
        time.sleep(_SECONDS_BETWEEN_LOOKS)
        if not states & _AT_WORK:
            asleep += time.monotonic() - looked


def _states(group: int, known: Sequence[int]) -> set[str]:
    """Return the state of each of their live threads, as Linux spells it."""
    has_members = _has_members(group)
    if sys.platform != "linux":
        return {"S"} if has_members or known else set()
    processes = set(known)
    if has_members:
        for name in filter(str.isdigit, os.listdir("/proc")):
            with contextlib.suppress(OSError):
                if os.getpgid(int(name)) == group:
                    processes.add(int(name))
    states = set()
    for pid in processes:
        with contextlib.suppress(OSError, IndexError):
            for thread in Path(f"/proc/{pid}/task").iterdir():
                states.add((thread / "stat").read_text(errors="replace").rpartition(")")[2].split()[0])
    return states - {"Z", "X"}


def _has_members(group: int) -> bool:
    assert sys.platform != "win32"
    try:
        os.killpg(group, 0)
    except OSError:
        return False
    return True
