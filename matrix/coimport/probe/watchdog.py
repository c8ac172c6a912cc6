"""Tells a process that can never end from one that is only taking long."""

import contextlib
import time
from pathlib import Path

from coimport.hosts.waiting import Waiting, is_running, waiting

_IF_CERTAIN, _IF_IDLE = 2.0, 10.0
_LONGEST_EXIT = 60.0  # where nothing else sets a deadline
_TAIL_BYTES = 2**18


class Watchdog:
    def __init__(self, logs: Path, *, has_own_pids: bool, has_deadline: bool) -> None:
        """`has_own_pids` says that the ids in the logs' names are this system's."""
        self._logs, self._has_own_pids, self._has_deadline = logs, has_own_pids, has_deadline
        self._since: dict[tuple[object, ...], float] = {}
        self.is_stuck = False  # at the last look, waiting longer would not have helped

    def processes(self) -> list[int]:
        return [pid for pid, _ in self._running()]

    def is_hung(self) -> bool:
        limits: dict[tuple[object, ...], float] = {}
        for pid, log in self._running():
            with contextlib.suppress(OSError):
                limits |= self._limits(pid, log, waiting(pid) if self._has_own_pids else None)
        now = time.monotonic()
        self._since = {state: self._since.get(state, now) for state in limits}
        self.is_stuck = any(state[1] == "waiting" and self._since[state] < now for state in limits)
        return any(now - self._since[state] >= limit for state, limit in limits.items())

    def _limits(self, pid: int, log: Path, wait: Waiting | None) -> dict[tuple[object, ...], float]:
        """Each suspicious state that it is in, with the seconds for which that may last."""
        with log.open("rb") as file:
            first_line = file.readline()
            file.seek(max(log.stat().st_size - _TAIL_BYTES, 0))
            tail = file.read()
        is_exiting, limit = b"{'kind': 'finalizing'}" in tail, float("inf")
        if wait and is_exiting:
            limit = _IF_CERTAIN if wait.all_wait else _IF_IDLE
        elif wait and wait.only_for_each_other and b"{'kind': 'completed'}" in tail:
            limit = _IF_IDLE
        elif wait and wait.only_for_each_other and wait.threads == 1 and first_line.startswith(b"{'kind': 'forked'"):
            limit = _IF_CERTAIN if wait.is_in_a_library else limit
        limits: dict[tuple[object, ...], float] = {}
        if wait and (is_exiting or wait.only_for_each_other):
            limits[pid, "waiting", wait.work] = limit
        if is_exiting and not self._has_deadline and (self._has_own_pids or log == self._all_logs()[0]):
            limits[pid, "exiting"] = _IF_IDLE if b"{'kind': 'uncaught'" in tail else _LONGEST_EXIT
        return limits

    def _running(self) -> list[tuple[int, Path]]:
        latest = {int(log.name.partition("-")[0]): log for log in self._all_logs()}
        return [(pid, log) for pid, log in latest.items() if not self._has_own_pids or is_running(pid)]

    def _all_logs(self) -> list[Path]:
        return logs_in(self._logs)


def logs_in(folder: Path) -> list[Path]:
    """In the order of their process ids, which is nearly always that of starting."""
    with contextlib.suppress(OSError, ValueError):
        return sorted(folder.glob("*-*.log"), key=lambda log: [*map(int, log.stem.split("-"))])
    return []
