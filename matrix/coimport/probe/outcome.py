"""Decides how a run went, from its exit and the log of each of its processes."""

import re
from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace
from pathlib import Path

from coimport.hosts.base import Exit
from coimport.model.libraries import is_runtime
from coimport.model.scenarios import Attempt, Phase, Scenario, Status, Step, Tests
from coimport.probe.endings import crash_of_child, judge_process, raising
from coimport.probe.events import Log
from coimport.probe.standalone.event_log import UNWRITABLE, UNWRITABLE_CODE

_PIPE = re.compile(r"(?<!\|)\|(?!\|)")
_OLD_ATEXIT = re.compile(r"^Error in atexit._run_exitfuncs:\n(?:Traceback.*\n|\s.*\n)*(.*)", re.MULTILINE)


def judge_run(logs: Sequence[Log], exit: Exit, scenario: Scenario, locate: Callable[[str], Path]) -> Attempt:
    if unwritable := re.search(f"{UNWRITABLE}.*", exit.output):
        return Attempt(Status.NOT_STARTED, detail=unwritable[0], output=exit.output)
    if exit.code == UNWRITABLE_CODE and not scenario.command:
        return Attempt(Status.NOT_STARTED, detail=UNWRITABLE, output=exit.output)

    def judge(log: Log, its_exit: Exit) -> Attempt:
        return judge_process(log, its_exit, scenario, log.shorten, locate, unloading=log.is_unloading)

    main, main_exit = _main_process(logs, exit, scenario)
    attempt, others = judge(main, main_exit), [log for log in logs if log is not main]
    if attempt.status is Status.HANG and (child := next(filter(_is_stuck_fork, others), None)):
        stuck = judge(child, main_exit)
        attempt = replace(
            attempt,
            detail=f"a forked child is {attempt.detail}",
            stacks=stuck.stacks,
            python_stack=stuck.python_stack,
            python_files=stuck.python_files,
            parent_stacks=attempt.stacks,
            is_forked_from_threads=True,
        )
    if scenario.command and attempt.status is Status.EXCEPTION and attempt.phase is Phase.EXERCISE:
        attempt = _in_worker(attempt, others, judge)
    runners = _outermost_test_runners(logs)
    if scenario.command and attempt.status is Status.PASS and any(log.test_runs > 0 for log in runners):
        detail = "the process ended in the middle of its tests"
        attempt = replace(attempt, status=Status.EARLY_EXIT, phase=Phase.EXERCISE, detail=detail)
    counts = [log.tests for log in runners if log.tests]
    attempt = replace(
        attempt,
        steps=_all_steps(attempt, [judge(log, Exit(0)) for log in others] if scenario.command else []),
        names={path: names for log in (*others, main) for path, names in log.names.items()},
        origins={name: path for log in (*others, main) for name, path in log.origins.items()},
        tests=Tests(sum(each.passed for each in counts), frozenset().union(*(e.failed for e in counts)))
        if counts
        else None,
    )
    return replace(attempt, incidents=tuple(_incidents(attempt, main, logs, judge)) + _hidden(attempt, logs, scenario))


def _outermost_test_runners(logs: Sequence[Log]) -> list[Log]:
    """A script may start the runner, and the runner may start others, whose tests are its own business."""
    by_name = {log.name: log for log in logs}

    def is_runner(log: Log) -> bool:
        return bool(log.tests or log.test_runs)

    def ancestors(log: Log) -> Iterator[Log]:
        for _ in logs:
            if log.parent not in by_name:
                return
            yield (log := by_name[log.parent or ""])

    return [log for log in logs if is_runner(log) and not any(map(is_runner, ancestors(log)))]


def _hidden(attempt: Attempt, logs: Sequence[Log], scenario: Scenario) -> tuple[Attempt, ...]:
    """Failures in a test command whose exit code a script dropped, perhaps on purpose."""
    if attempt.status is not Status.PASS or not (scenario.command and scenario.command.is_test_suite):
        return ()
    failed = [log for log in _outermost_test_runners(logs) if log.tests and log.tests.failed]
    failed += [log for log in logs if log.parent is None and not log.tests]
    return tuple(raising(attempt, log.raised) for log in failed if log.raised)


def _main_process(logs: Sequence[Log], exit: Exit, scenario: Scenario) -> tuple[Log, Exit]:
    """The one that the verdict is about, and how it ended. A shell may have hidden that."""
    tops = [log for log in logs if log.parent is None] or [*logs[:1]] or [Log()]
    if not (command := scenario.command):
        return tops[0], exit
    if exit.code is None:
        waiting = [log for log in logs if any(fault.kind == "wait" for fault in log.faults)]
        return next((log for log in waiting if "finalizing" in log.shutdown), waiting[0] if waiting else tops[-1]), exit
    for log in [*tops, *(logs if exit.crash else ())]:
        if crash := crash_of_child(log):
            return log, exit if exit.crash else replace(exit, code=crash.code, crash=crash.crash)
    if exit.code:
        raised = [log for log in (*reversed(tops), *logs) if log.raised and log.exit_code != 0]
        return next(iter(raised or [log for log in logs if log.raised]), tops[-1]), exit
    hides_codes = isinstance(command.words, str) and _PIPE.search(command.words)
    for log in tops if command.is_test_suite else ():
        if (log.tests and log.tests.failed) or (hides_codes and (log.exit_code or (log.raised and not log.tests))):
            return log, replace(exit, code=log.exit_code or 1)
    return tops[-1], exit


def _in_worker(attempt: Attempt, others: Sequence[Log], judge: Callable[[Log, Exit], Attempt]) -> Attempt:
    """A pool raises a worker's exception again in the parent. If an import raised it, that is the place."""
    for log in (log for log in others if attempt.detail in log.failed_imports):
        failed = (path for path, error in log.failed_loads.items() if error.partition(": ")[2] in attempt.detail)
        return replace(
            attempt,
            phase=Phase.IMPORT,
            module=log.failed_imports[attempt.detail],
            extension=next(failed, None),
            failed_loads=log.failed_loads,
            steps=judge(log, Exit(0)).steps,
        )
    return attempt


def _is_stuck_fork(log: Log) -> bool:
    """It has lost its parent's other threads, and waits inside a library."""
    waits = [fault.stack for fault in log.faults if fault.kind == "wait"]
    if log.threads_at_fork < 2 or len(waits) != 1:
        return False
    inner = next((frame for frame in waits[0].frames if not re.search(r"/libc[.-]|/libpthread", frame.library)), None)
    return inner is not None and not is_runtime(inner.library)


def _all_steps(attempt: Attempt, others: Sequence[Attempt]) -> tuple[Step, ...]:
    """A worker may have loaded what its parent never did."""
    steps, loaded = list(attempt.steps), set(attempt.loaded)
    for step in (step for other in others for step in other.steps):
        if not loaded.issuperset(step.loaded):
            steps.append(replace(step, loaded=tuple(path for path in step.loaded if path not in loaded)))
            loaded.update(step.loaded)
    return tuple(steps)


def _incidents(
    attempt: Attempt, main: Log, logs: Sequence[Log], judge: Callable[[Log, Exit], Attempt]
) -> Iterator[Attempt]:
    working = next((step for step in reversed(attempt.steps) if step.phase is Phase.EXERCISE), Step(Phase.IMPORT, ""))
    for log in logs:
        if log is not main and (exit := crash_of_child(log)):
            child = judge(log, replace(exit, output=attempt.output))
            child = replace(child, detail=f"{child.detail} in a child process", names=attempt.names)
            if main.is_program or not log.is_program:
                yield child
            else:  # its own imports are no steps of the scenario
                phase = working.phase if child.phase in (Phase.IMPORT, Phase.EXERCISE) else child.phase
                yield replace(child, steps=_all_steps(attempt, [child]), module=working.module or None, phase=phase)
        elif log.is_working and log.exit_code:
            detail = f"exit code {log.exit_code} in a child process"
            yield replace(attempt, status=Status.EARLY_EXIT, phase=working.phase, module=working.module, detail=detail)
        for number in log.child_signals:
            detail = f"signal {number} in a child process"
            yield replace(attempt, status=Status.CRASH, phase=working.phase, module=working.module, detail=detail)
        for raised in log.incidents:
            yield replace(raising(attempt, raised), detail=f"{raised.error}, in {raised.what}")
    if old := _OLD_ATEXIT.search(attempt.output):  # before Python 3.10, nothing else tells of it
        yield replace(attempt, status=Status.EXCEPTION, phase=Phase.FINALIZE, detail=f"{old[1]}, in an atexit handler")
