"""Decides how one process went, from its log and its exit."""

import re
from collections.abc import Callable
from dataclasses import replace
from pathlib import Path

from coimport.hosts.base import Exit
from coimport.model.attempts import Attempt, Phase, Stack, Status
from coimport.model.faults import Exited, Obstacle, TimedOut
from coimport.model.scenarios import Ending, Scenario
from coimport.probe.crashes import crash_forgiven_by_host, crash_of
from coimport.probe.log import FaultKind, Log, Place, Traceback
from coimport.probe.state_changes import with_changers
from coimport.probe.timeline import timeline_of

_PYTHON_FRAME = re.compile(r'^  File "(.*)", line (\d+) in (.*)', re.MULTILINE)
_NEXT_THREAD = re.compile(r"\n(?=(?:Current t|T)hread 0x|Stack \()")
_OWN_FRAME = re.compile(r"<frozen |.*coimport.probe.standalone.|.*coimport-\w+.hook.sitecustomize")


def judge_process(log: Log, exit: Exit, scenario: Scenario, locate: Callable[[str], Path]) -> Attempt:
    if log.is_unloading:
        log.place.phase = Phase.UNLOAD
    attempt, place = _how_it_ended(log, exit, scenario)
    if exit.gap and attempt.status.is_fault:
        attempt = Attempt(Status.HOST_GAP, phase=place.phase, module=place.module, how=Obstacle(exit.gap))
    death = None
    if attempt.status.is_fault:
        death = place
        attempt = replace(attempt, phase=place.phase, module=place.module or None, extension=place.extension)
    if attempt.status in (Status.CRASH, Status.HANG):
        attempt = _with_python_stacks(attempt, log)
    return replace(
        attempt,
        steps=tuple(with_changers(step, log, locate) for step in log.steps),
        timeline=timeline_of(log, death),
        skipped=log.skipped,
        notes=log.notes,
        names=log.names,
        members=log.members,
        later_members=log.later_members,
        ctypes_loads=log.ctypes_loads,
        reinitialised=tuple(log.reinitialised),
        is_forked_from_threads=log.threads_at_fork > 1,
        failed_loads=log.failed_loads,
        idle=tuple(log.idle),
        unrun_tests=tuple(log.unrun_tests),
        output=exit.output,
        seconds=exit.seconds,
    )


def raising(attempt: Attempt, raised: Traceback) -> Attempt:
    """Return the run as one that failed with this exception."""
    return replace(
        attempt,
        status=Status.EXCEPTION,
        how=raised.error,
        within=raised.within,
        phase=raised.place.phase,
        module=raised.place.module or None,
        extension=raised.place.extension,
        python_stack=raised.stack,
        python_files=raised.files,
        timeline=(),
    )


def _how_it_ended(log: Log, exit: Exit, scenario: Scenario) -> tuple[Attempt, Place]:
    """Return the first of these that holds: it never started, it raised, it crashed, it hung, it exited."""
    if log.pid is None and not scenario.command:
        return _not_started(log, exit), log.place
    if forgiven := crash_forgiven_by_host(log, exit, scenario):
        return forgiven
    if log.raised and _is_the_fault(log.raised, log, exit, scenario):
        attempt = raising(Attempt(Status.EXCEPTION), log.raised)
        if log.raised_system_exit:
            attempt = replace(attempt, status=Status.EARLY_EXIT)
        return attempt, log.raised.place
    if crash := crash_of(log, exit):
        return crash
    if exit.code is None:
        return _hung(log, exit), log.place
    if not scenario.command:
        return _probe_exited(log, exit.code, scenario), log.place
    place = Place(Phase.EXERCISE) if log.has_completed else log.place
    if exit.code:
        return Attempt(Status.EARLY_EXIT, how=Exited(exit.code)), place
    return Attempt(Status.PASS), place


def _not_started(log: Log, exit: Exit) -> Attempt:
    if log.raised:
        return Attempt(Status.NOT_STARTED, how=log.raised.error)
    if exit.crash:
        return Attempt(Status.NOT_STARTED, how=Obstacle(exit.crash))
    if exit.code is None:
        return Attempt(Status.NOT_STARTED, how=Obstacle("timed out"))
    return Attempt(Status.NOT_STARTED, how=Obstacle(f"exit code {exit.code}"))


def _is_the_fault(raised: Traceback, log: Log, exit: Exit, scenario: Scenario) -> bool:
    """Say whether an exception is what to tell of, and not how the process ended after it."""
    if not log.is_program:  # the probe stops at the first
        return True
    if exit.code and not exit.crash:
        return True
    if exit.code == 0 or not log.has_completed:
        return False
    # It went on to crash or hang at exit. A binary whose start-up failed often does, and the first fault is the one
    # to tell. Nor may a crash at exit hide that the tests had failed.
    return bool(raised.place.extension) or (scenario.command is not None and scenario.command.is_test_suite)


def _hung(log: Log, exit: Exit) -> Attempt:
    stacks = []
    for stack in exit.stacks:
        frames = tuple(replace(frame, library=log.shorten(frame.library)) for frame in stack.frames)
        stacks.append(Stack(frames, stack.is_main))
    for wait in log.faults_of(FaultKind.WAIT):
        stacks.append(wait.stack)
    return Attempt(Status.HANG, how=TimedOut(exit.seconds), stacks=tuple(stacks))


def _probe_exited(log: Log, code: int, scenario: Scenario) -> Attempt:
    """Pass a scenario only if its script reached the end, and the exit code is that of its ending."""
    if not log.has_completed:
        return Attempt(Status.EARLY_EXIT, how=Exited(code, is_early=True))
    expected = 1 if scenario.ending is Ending.UNCAUGHT else 0
    if code != expected:
        return Attempt(Status.CRASH, how=Exited(code))
    if log.still_mapped:
        return Attempt(Status.NOT_APPLICABLE, how=Obstacle(f"{scenario.unload} stayed mapped after it was closed"))
    return Attempt(Status.PASS)


def _with_python_stacks(attempt: Attempt, log: Log) -> Attempt:
    """Rewrite faulthandler's stacks, which have the innermost frame first, as tracebacks."""
    by_thread: dict[str, str] = {}  # a process may have been asked more than once
    for text in _NEXT_THREAD.split(log.python_stacks.rpartition("Windows fatal exception")[2]):
        thread = re.match(r"[\w ]*0x(\w+)", text)
        by_thread.setdefault(thread[1] if thread else text, text)
    threads = sorted(by_thread.values(), key=lambda text: "Current thread" not in text)
    lines: list[str] = []
    files = []
    for text in threads:
        frames = [frame for frame in _PYTHON_FRAME.findall(text) if not _OWN_FRAME.match(frame[0])]
        if not frames:
            continue
        lines.append("Another thread (most recent call last):" if lines else "Traceback (most recent call last):")
        for file, line, name in reversed(frames):
            lines.append(f'  File "{file}", line {line}, in {name}')
        for file, _, _ in frames:
            files.append(log.shorten(file))
    return replace(attempt, python_stack="\n".join(lines), python_files=tuple(files))
