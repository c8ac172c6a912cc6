"""Decides how a run went, from its exit and the log of each of its processes."""

import re
from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace
from pathlib import Path

from coimport.hosts.base import Exit
from coimport.model.attempts import Attempt, Phase, Status, Step, Tests
from coimport.model.faults import Crashed, Exited, Obstacle, Raised, TestsCutShort, Within
from coimport.model.libraries import is_runtime
from coimport.model.scenarios import Scenario
from coimport.probe.crashes import crash_in_log
from coimport.probe.judge_process import judge_process, raising
from coimport.probe.log import FaultKind, Log
from coimport.probe.main_process import main_process, outermost_test_runners
from coimport.probe.standalone.event_log import UNWRITABLE, UNWRITABLE_CODE
from coimport.probe.unrecorded import VANISHED, settle_crash_codes, settle_endings

_OLD_ATEXIT = re.compile(r"^Error in atexit._run_exitfuncs:\n(?:Traceback.*\n|\s.*\n)*([\w.]*):? ?(.*)", re.MULTILINE)
_C_LIBRARY = re.compile(r"/libc[.-]|/libpthread")


def judge_run(logs: Sequence[Log], exit: Exit, scenario: Scenario, locate: Callable[[str], Path]) -> Attempt:
    if unwritable := re.search(f"{UNWRITABLE}.*", exit.output):
        return Attempt(Status.NOT_STARTED, how=Obstacle(unwritable[0]), output=exit.output)
    if exit.code == UNWRITABLE_CODE and not scenario.command:
        return Attempt(Status.NOT_STARTED, how=Obstacle(UNWRITABLE), output=exit.output)
    settle_endings(logs, exit.ended_unseen)
    settle_crash_codes(logs, exit.crash_codes)
    return _Processes(logs, exit, scenario, locate).verdict()


class _Processes:
    """The main process gives the verdict. The others can say more of its failure, or add incidents."""

    def __init__(self, logs: Sequence[Log], exit: Exit, scenario: Scenario, locate: Callable[[str], Path]) -> None:
        self.logs, self.scenario, self.locate = logs, scenario, locate
        self.main, self.exit = main_process(logs, exit, scenario)
        self.others = [log for log in logs if log is not self.main]
        self.runners = outermost_test_runners(logs)

    def verdict(self) -> Attempt:
        attempt = self.judge(self.main, self.exit)
        if attempt.status is Status.HANG:
            attempt = self.with_stuck_fork(attempt)
        if self.scenario.command:
            attempt = self.as_a_command(attempt)
        attempt = self.with_what_all_loaded_and_tested(attempt)
        incidents = (*self.incidents(attempt), *self.failures_that_a_script_dropped(attempt))
        if attempt.status is Status.PASS and not incidents and any(log.has_vanished for log in self.logs):
            return replace(attempt, status=Status.HOST_GAP, how=VANISHED)
        return replace(attempt, incidents=incidents)

    def judge(self, log: Log, exit: Exit) -> Attempt:
        return judge_process(log, exit, self.scenario, self.locate)

    def steps_of(self, log: Log) -> tuple[Step, ...]:
        return self.judge(log, Exit(0)).steps

    def with_stuck_fork(self, hang: Attempt) -> Attempt:
        """Move a hang to the fork that its parent is waiting for, if there is one."""
        for log in self.others:
            if _is_stuck_fork(log):
                stuck = self.judge(log, self.exit)
                return replace(
                    hang,
                    within=Within.CHILD,
                    stacks=stuck.stacks,
                    python_stack=stuck.python_stack,
                    python_files=stuck.python_files,
                    parent_stacks=hang.stacks,
                    is_forked_from_threads=True,
                )
        return hang

    def as_a_command(self, attempt: Attempt) -> Attempt:
        if attempt.status is Status.EXCEPTION and attempt.phase is Phase.EXERCISE and attempt.error:
            attempt = self.with_workers_import(attempt, attempt.error)
        if attempt.status is Status.PASS and any(log.test_runs > 0 for log in self.runners):
            attempt = replace(attempt, status=Status.EARLY_EXIT, phase=Phase.EXERCISE, how=TestsCutShort())
        for log in self.others:
            attempt = replace(attempt, steps=_with_new_loads(attempt, self.steps_of(log)))
        if self.scenario.command and self.scenario.command.is_test_suite:
            processes = []
            for log in self.logs:
                processes.append(replace(self.judge(log, Exit(0)), output=attempt.output, origins=log.origins))
            attempt = replace(attempt, processes=tuple(processes))
        return attempt

    def with_workers_import(self, attempt: Attempt, error: Raised) -> Attempt:
        """Move an exception to the worker's import that raised it, since a pool raises it again in the parent."""
        for log in self.others:
            if error in log.failed_imports:
                binaries = (path for path, own in log.failed_loads.items() if own.message in error.message)
                return replace(
                    attempt,
                    phase=Phase.IMPORT,
                    module=log.failed_imports[error],
                    extension=next(binaries, None),
                    failed_loads=log.failed_loads,
                    steps=self.steps_of(log),
                )
        return attempt

    def with_what_all_loaded_and_tested(self, attempt: Attempt) -> Attempt:
        names, members, later_members, origins = {}, {}, {}, {}
        for log in (*self.others, self.main):
            names.update(log.names)
            members.update(log.members)
            later_members.update(log.later_members)
            origins.update(log.origins)
        tests = None
        for log in self.runners:
            if log.tests:
                before: Tests = tests or Tests()
                tests = Tests(before.passed + log.tests.passed, before.failed | log.tests.failed)
        return replace(attempt, names=names, members=members, later_members=later_members, origins=origins, tests=tests)

    def incidents(self, attempt: Attempt) -> Iterator[Attempt]:
        """List the failures of children, threads and atexit handlers."""
        working = _last_exercise(attempt.steps)
        in_a_child = replace(attempt, phase=working.phase, module=working.module, within=Within.CHILD)
        is_atexit_told = False
        for process, log in enumerate(self.logs):
            if log is not self.main and (crash := crash_in_log(log)):
                yield self.crashed_child(log, crash, attempt)
            elif log.is_working and log.exit_code:
                yield replace(in_a_child, status=Status.EARLY_EXIT, how=Exited(log.exit_code))
            for number, place in log.child_signals:
                crashed = replace(in_a_child, status=Status.CRASH, how=Crashed(f"signal {number}"))
                if place.phase in (Phase.IMPORT, Phase.EXERCISE) and place.module:
                    crashed = replace(crashed, phase=place.phase, module=place.module, extension=place.extension)
                yield crashed
            for raised in log.incidents:
                yield replace(raising(attempt, raised), process=process)
                is_atexit_told |= raised.within is Within.ATEXIT
        printed = _OLD_ATEXIT.search(attempt.output)  # before Python 3.10, no hook tells of a .pth file's handler
        if printed and not is_atexit_told:
            error = Raised(printed[1], printed[2])
            yield replace(attempt, status=Status.EXCEPTION, phase=Phase.FINALIZE, how=error, within=Within.ATEXIT)

    def crashed_child(self, log: Log, crash: Exit, parent: Attempt) -> Attempt:
        child = self.judge(log, replace(crash, output=parent.output))
        child = replace(child, within=Within.CHILD, names=parent.names, members=parent.members)
        child = replace(child, later_members=parent.later_members, origins=log.origins)
        if self.main.is_program or not log.is_program:
            return child
        # An exercise started another Python, whose own imports are no steps of the scenario.
        working = _last_exercise([step for step in parent.steps if step.module])  # the probe's own fork has none
        if child.phase in (Phase.IMPORT, Phase.EXERCISE):
            child = replace(child, phase=working.phase)
        return replace(child, steps=_with_new_loads(parent, child.steps), module=working.module or None)

    def failures_that_a_script_dropped(self, attempt: Attempt) -> list[Attempt]:
        """List those in a test command that exited with 0, which may be on purpose."""
        command = self.scenario.command
        if attempt.status is not Status.PASS or not command or not command.is_test_suite:
            return []
        failures = []
        for log in self.runners:
            if log.raised and log.tests and log.tests.failed:
                failures.append(raising(attempt, log.raised))
        for log in self.logs:
            if log.raised and log.parent is None and not log.tests:
                failures.append(raising(attempt, log.raised))
        return failures


def _is_stuck_fork(log: Log) -> bool:
    """Say whether it has lost its parent's other threads, and waits inside a library."""
    waits = log.faults_of(FaultKind.WAIT)
    if log.threads_at_fork < 2 or len(waits) != 1:
        return False
    for frame in waits[0].stack.frames:
        if not _C_LIBRARY.search(frame.library):
            return not is_runtime(frame.library)
    return False


def _last_exercise(steps: Sequence[Step]) -> Step:
    for step in reversed(steps):
        if step.phase is Phase.EXERCISE:
            return step
    return Step(Phase.IMPORT, "")


def _with_new_loads(attempt: Attempt, of_a_child: Sequence[Step]) -> tuple[Step, ...]:
    """Return a run's steps, and those in which a child loaded what the run never did."""
    steps, loaded = list(attempt.steps), set(attempt.loaded)
    for step in of_a_child:
        if new := tuple(path for path in step.loaded if path not in loaded):
            steps.append(replace(step, loaded=new))
            loaded.update(new)
    return tuple(steps)
