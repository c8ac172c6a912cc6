"""Chooses, among the processes of one run, the one that the verdict is about."""

import re
from collections.abc import Mapping, Sequence
from dataclasses import replace

from coimport.hosts.base import Exit
from coimport.model.scenarios import Command, Scenario
from coimport.probe.crashes import crash_in_log
from coimport.probe.log import FaultKind, Log

_PIPE = re.compile(r"(?<!\|)\|(?!\|)")


def main_process(logs: Sequence[Log], exit: Exit, scenario: Scenario) -> tuple[Log, Exit]:
    """Return its log, and how it ended. For a command, `exit` may be that of a shell which hid a failure."""
    outermost = [log for log in logs if log.parent is None]
    if not outermost:
        outermost = [logs[0] if logs else Log()]
    if not scenario.command:
        return outermost[0], exit
    if exit.code is None:
        return _hung(logs) or outermost[-1], exit
    if exit.crash:
        for log in (*outermost, *logs):
            if crash_in_log(log):
                return log, exit
    for log in outermost:
        if crash := crash_in_log(log):
            return log, replace(exit, code=crash.code, crash=crash.crash)
    if exit.code:
        return _raiser(outermost, logs) or outermost[-1], exit
    for log in outermost:
        if _failed_unseen(log, scenario.command):
            return log, replace(exit, code=log.exit_code or 1)
    return outermost[-1], exit


def outermost_test_runners(logs: Sequence[Log]) -> list[Log]:
    """List those that ran tests. A runner may start others, whose tests are its own business."""
    by_name = {log.name: log for log in logs}
    return [log for log in logs if _runs_tests(log) and not _is_under_a_runner(log, by_name)]


def _runs_tests(log: Log) -> bool:
    return bool(log.tests or log.test_runs)


def _is_under_a_runner(log: Log, by_name: Mapping[str, Log]) -> bool:
    for _ in by_name:  # a log that was scribbled on may be its own ancestor
        if log.parent is None or log.parent not in by_name:
            return False
        log = by_name[log.parent]
        if _runs_tests(log):
            return True
    return False


def _hung(logs: Sequence[Log]) -> Log | None:
    """Find one that was waiting, and for choice one that waited in its shutdown."""
    waiting = [log for log in logs if log.faults_of(FaultKind.WAIT)]
    for log in waiting:
        if log.has_begun_finalizing:
            return log
    return waiting[0] if waiting else None


def _raiser(outermost: Sequence[Log], logs: Sequence[Log]) -> Log | None:
    """Find one that raised, and for choice the last outermost one that did not go on to exit with 0."""
    for log in (*reversed(outermost), *logs):
        if log.raised and log.exit_code != 0:
            return log
    for log in logs:
        if log.raised:
            return log
    return None


def _failed_unseen(log: Log, command: Command) -> bool:
    """Say whether a part of a test command failed, though the whole exited with 0."""
    if not command.is_test_suite:
        return False
    if log.tests and log.tests.failed:
        return True
    has_a_pipe = isinstance(command.words, str) and _PIPE.search(command.words)
    if not has_a_pipe:
        return False
    return bool(log.exit_code) or (log.raised is not None and not log.tests)
