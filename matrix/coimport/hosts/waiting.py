"""What Linux tells of a process that seems to be waiting. Other systems tell nothing."""

import os
import sys
import time
from dataclasses import dataclass
from pathlib import Path

from coimport.model.libraries import is_runtime

_FUTEX = ("202", "98")  # on x86-64 and on Arm, where each number is no other call that blocks
_CLOCK_SLACK = 2.0
_WAITS, _OPERATION, _PRIVATE = (0, 9), 0x7F, 0x80


@dataclass(frozen=True)
class Waiting:
    """Its main thread waits for a lock, with no time limit."""

    threads: int
    all_wait: bool  # so does every other thread
    only_for_each_other: bool  # no other process could release those locks
    is_in_a_library: bool  # the main thread's wait is a library's own, and not libc's


def waiting(pid: int) -> Waiting | None:
    try:
        calls = {int(task.name): (task / "syscall").read_text().split() for task in Path(f"/proc/{pid}/task").iterdir()}
        if not _waits(calls[pid]):
            return None
        all_wait = all(map(_waits, calls.values()))
        return Waiting(
            len(calls),
            all_wait,
            all_wait and all(int(call[2], 16) & _PRIVATE for call in calls.values()),
            not is_runtime(_file_at(pid, int(calls[pid][-1], 16))),
        )
    except (OSError, KeyError, ValueError):
        return None


def work_done(pid: int) -> int | None:
    """Return the processor time that it has used, in clock ticks."""
    try:
        fields = Path(f"/proc/{pid}/stat").read_text().rpartition(")")[2].split()
    except OSError:
        return None
    return int(fields[11]) + int(fields[12])


def is_running(pid: int, log: Path) -> bool:
    """Says whether the process that writes `log` is alive. Linux also tells if its id has gone to a newer one."""
    try:
        os.getsid(pid)
        if sys.platform != "linux":
            return pid != os.getpid()
        fields = Path(f"/proc/{pid}/stat").read_text().rpartition(")")[2].split()
        age = time.clock_gettime(time.CLOCK_BOOTTIME) - int(fields[19]) / os.sysconf("SC_CLK_TCK")
        return fields[0] != "Z" and time.time() - age <= log.stat().st_mtime + _CLOCK_SLACK
    except OSError:
        return False


def _waits(call: list[str]) -> bool:
    return len(call) > 4 and call[0] in _FUTEX and int(call[2], 16) & _OPERATION in _WAITS and call[4] == "0x0"


def _file_at(pid: int, address: int) -> str:
    for line in Path(f"/proc/{pid}/maps").read_text(errors="replace").splitlines():
        start, end = (int(bound, 16) for bound in line.partition(" ")[0].split("-"))
        if start <= address < end:
            return line.split(maxsplit=5)[-1]
    return ""
