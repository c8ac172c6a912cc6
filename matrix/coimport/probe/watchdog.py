"""Tells a process that can never end from one that is only taking long."""

import contextlib
import time
from pathlib import Path
from typing import NamedTuple

from coimport.hosts.base import Host
from coimport.hosts.waiting import Waiting

_IF_CERTAIN, _IF_IDLE = 2.0, 10.0
_LONGEST_EXIT = 60.0  # with no sign of work, where nothing else sets a deadline
_TAIL_BYTES = 2**18
_QUEUED = b"{'kind': 'queued'}\n"


class _State(NamedTuple):
    """A suspicious state of one process. Its clock starts again whenever any of this changes."""

    pid: int
    is_waiting: bool  # or else it is only taking long to exit
    work: int | None  # a measure of what it has done so far


class Watchdog:
    def __init__(self, logs: Path, host: Host, deadline: float | None) -> None:
        self._logs, self._host, self._deadline = logs, host, deadline
        self._since: dict[_State, float] = {}
        self.is_stuck = False  # at the last look, waiting longer would not have helped
        self.queued = 0.0  # the seconds that the probe waited for its turn, which do not count
        self._started = self._last_look = time.monotonic()

    def processes(self) -> list[int]:
        return [pid for pid, _ in self._running()]

    def ended(self) -> list[int]:
        return [pid for pid, log in self._latest_logs().items() if not self._host.is_running(pid, log)]

    def spawned(self) -> list[int]:
        running = []
        for note in self._logs.glob("*.spawned"):
            if note.stem.isdigit() and self._host.is_running(int(note.stem), note):
                running.append(int(note.stem))
        return running

    def is_hung(self) -> bool:
        limits: dict[_State, float] = {}
        for pid, log in self._running():
            with contextlib.suppress(OSError):
                limits |= self._limits(pid, log, self._host.waiting(pid))
        now = time.monotonic()
        self._since = {state: self._since.get(state, now) for state in limits}
        self.is_stuck = any(state.is_waiting and self._since[state] < now for state in limits)
        return self._is_overdue(now) or any(now - self._since[state] >= limit for state, limit in limits.items())

    def _is_overdue(self, now: float) -> bool:
        for log in self._all_logs():
            with contextlib.suppress(OSError), log.open("rb") as file:
                file.seek(max(log.stat().st_size - len(_QUEUED), 0))
                if file.read() == _QUEUED:
                    self.queued += now - self._last_look
        self._last_look = now
        return self._deadline is not None and now - self._started - self.queued > self._deadline

    def _limits(self, pid: int, log: Path, wait: Waiting | None) -> dict[_State, float]:
        """Map each suspicious state that it is in to the seconds for which that may last."""
        with log.open("rb") as file:
            first_line = file.readline()
            file.seek(max(log.stat().st_size - _TAIL_BYTES, 0))
            tail = file.read()
        is_exiting = b"{'kind': 'finalizing'}" in tail
        has_completed = b"{'kind': 'completed'}" in tail
        is_fork = first_line.startswith(b"{'kind': 'forked'")
        limit = float("inf")
        if wait and is_exiting:
            limit = _IF_CERTAIN if wait.all_wait else _IF_IDLE
        elif wait and wait.only_for_each_other and has_completed:
            limit = _IF_IDLE
        elif wait and wait.only_for_each_other and is_fork and wait.threads == 1 and wait.is_in_a_library:
            limit = _IF_CERTAIN
        work = self._host.work_done(pid)
        limits: dict[_State, float] = {}
        if wait and (is_exiting or wait.only_for_each_other):
            limits[_State(pid, is_waiting=True, work=work)] = limit
        if is_exiting and self._deadline is None and (self._host.sees_processes or log == self._all_logs()[0]):
            limits[_State(pid, is_waiting=False, work=work)] = _LONGEST_EXIT
        return limits

    def _running(self) -> list[tuple[int, Path]]:
        return [(pid, log) for pid, log in self._latest_logs().items() if self._host.is_running(pid, log)]

    def _latest_logs(self) -> dict[int, Path]:
        return {int(log.name.partition("-")[0]): log for log in self._all_logs()}

    def _all_logs(self) -> list[Path]:
        return logs_in(self._logs)


def logs_in(folder: Path) -> list[Path]:
    """List them in the order of their process ids, which is nearly always that of starting."""
    with contextlib.suppress(OSError, ValueError):
        return sorted(folder.glob("*-*.log"), key=lambda log: [*map(int, log.stem.split("-"))])
    return []
