"""Works out how each process of a run ended, where no signal handler saw it.

There may be no recorder. Or a package replaced its handler, or the thread blocked the signal or had no stack left.

It reads what `standalone/last_marker.py` left: a file that stays unless the process finished, the signals that the
processes sent, and the exit status that a parent collected. `recorder/linux_endings.c` tells the last two for native
code. On Windows the supervisor has the exit codes.
"""

import contextlib
from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass, field

from coimport.hosts.base import Exit
from coimport.hosts.posix import signal_name
from coimport.hosts.windows import status_name
from coimport.model.faults import Obstacle
from coimport.probe.log import Log

_CRASHES = ("SIGSEGV", "SIGBUS", "SIGFPE", "SIGILL", "SIGABRT", "SIGTRAP", "SIGSYS")
_REQUESTS_TO_END = ("SIGTERM", "SIGINT", "SIGHUP", "SIGPIPE", "SIGQUIT", "SIGALRM")
_SIGTRAP = 5

VANISHED = Obstacle(
    "a Python child process was never seen to finish, and nothing tells whether it crashed",
    "Start it from Python with no shell between, and wait for it. If it is killed, the system may be out of memory.",
)


@dataclass
class _Told:
    """What the processes said of each other."""

    ended_on_purpose: set[int] = field(default_factory=set)  # a group's id is negative
    signals: dict[int, int] = field(default_factory=dict)  # that ended each reaped process, or 0


def settle_endings(logs: Sequence[Log], ended: Collection[int]) -> None:
    """Fills in `crash` or `has_vanished` for each process in `ended` that did not finish."""
    told = _told_in(logs)
    latest = {log.pid: log for log in logs}  # after a native exec, one process has two logs
    for pid, log in latest.items():
        if pid in ended and pid is not None and log.is_unfinished:
            _settle(log, pid, told)


def settle_crash_codes(logs: Sequence[Log], codes: Mapping[int, int]) -> None:
    """Fills in `crash` for each Windows process in `codes`, unless it only passed on the exit code of its child."""
    latest = {log.pid: log for log in logs}  # an id can be used again
    crashed = [(log, codes[pid]) for pid, log in latest.items() if pid is not None and pid in codes]
    passed_on = {(log.parent, code) for log, code in crashed}
    for log, code in crashed:
        if (log.name, code) not in passed_on:
            log.crash = Exit(code, status_name(code))


def _settle(log: Log, pid: int, told: _Told) -> None:
    number = _SIGTRAP if log.has_trapped else told.signals.get(pid)
    name = signal_name(number) if number else ""
    if number and name in _CRASHES:
        log.crash = Exit(-number, name)
        return
    if number == 0 or name in _REQUESTS_TO_END or told.ended_on_purpose & {pid, -pid, -_group_of(log)}:
        return
    if number is None and log.has_begun_finalizing:
        log.crash = Exit(1, "death during shutdown")
    else:
        log.has_vanished = True


def _told_in(logs: Sequence[Log]) -> _Told:
    told = _Told()
    for log in logs:
        for event in log.other_events:
            with contextlib.suppress(LookupError, TypeError, ValueError):
                if event["kind"] == "reaped":
                    told.signals[int(event["pid"])] = int(event["signal"])
                elif event["kind"] == "signalled" and signal_name(int(event["signal"])) not in _CRASHES:
                    told.ended_on_purpose.add(int(event["target"]))
    return told


def _group_of(log: Log) -> int:
    for event in reversed(log.other_events):
        if event["kind"] == "group" and isinstance(group := event.get("group"), int):
            return group
    return 0
