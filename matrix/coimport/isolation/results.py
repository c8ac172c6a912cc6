"""Runs a project's exercises and tests on two forms of its wheel, and finds a result that differs."""

import threading
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace

from coimport.errors import IncompleteError
from coimport.isolation.importing import Setup
from coimport.isolation.usage import Usage
from coimport.model.attempts import Attempt, Status
from coimport.model.scenarios import Command, Ending, Exercise, Scenario
from coimport.model.targets import Target
from coimport.probe.prober import Prober
from coimport.probe.test_command import with_project

_ROUNDS = 3  # a result differs only if it does so each time
# Wheels are built side by side, and the user's code may take a fixed port or lock file.
_ONE_AT_A_TIME = threading.Lock()


@dataclass(frozen=True)
class Change:
    """Something that a user can see, and that differs with the ids apart."""

    what: str  # such as "the exercise of pkg._core"
    how: str  # reads on from `what`
    is_failure: bool = True  # and not only another exception, which the user's code caught

    def __str__(self) -> str:
        return f"{self.what} {self.how}"


@dataclass(frozen=True)
class _Program:
    name: str
    scenario: Scenario
    timeout: float


def changed_results(
    usage: Usage, modules: Sequence[str], target: Target, shared: Setup, apart: Setup, notes: list[str]
) -> list[Change]:
    """Run what uses `modules` both ways. What could not be compared is added to `notes`."""
    tops = sorted({module.partition(".")[0] for module in modules})
    exercises = [exercise for exercise in usage.exercises if exercise.module.partition(".")[0] in tops]
    if not exercises and not usage.test_command:
        return []
    try:
        before, after = _probers(usage, target, shared, apart)
    except IncompleteError as error:
        notes.append(f"The exercises and tests were not compared: {error.message}.")
        return []
    changes = []
    for program in _programs(usage, exercises, modules, tops, after):
        with _ONE_AT_A_TIME:
            change = _compare(program, before, replace(program.scenario, experiment=shared.experiment), after, notes)
        if change:
            changes.append(change)
    return changes


def _probers(usage: Usage, target: Target, *setups: Setup) -> list[Prober]:
    try:
        return [setup.beside([*usage.peers, *usage.test_requires]).prober(target, usage) for setup in setups]
    except IncompleteError:  # a peer may have no wheel for this target
        return [setup.beside(usage.test_requires).prober(target, usage) for setup in setups]


def _programs(
    usage: Usage, exercises: Sequence[Exercise], modules: Sequence[str], tops: Sequence[str], prober: Prober
) -> Iterator[_Program]:
    for exercise in exercises:
        others = tuple(module for module in modules if module != exercise.module)
        scenario = Scenario((exercise.module, *others), (exercise,), Ending.ABRUPT, optional=others)
        yield _Program(f"the exercise of {exercise.module}", scenario, usage.timeout)
    if usage.test_command:
        command = Command(
            with_project(usage.test_command, prober.host),
            (("COIMPORT_PROJECT", prober.host.path(usage.root).replace("\\", "/")),),
            installed=tuple(tops),
            is_test_suite=True,
        )
        yield _Program("`test-command`", Scenario((), command=command), usage.test_timeout)


def _compare(program: _Program, before: Prober, as_shared: Scenario, after: Prober, notes: list[str]) -> Change | None:
    change = None
    for _ in range(_ROUNDS):
        apart = after.run(program.scenario, program.timeout)
        if program.scenario.command and apart.status is Status.PASS:
            return None
        shared = before.run(as_shared, program.timeout)
        change = _difference(program.name, shared, apart)
        if change:
            continue
        if shared.status is not Status.PASS and apart.status is not Status.PASS:
            notes.append(f"With the ids shared too, {program.name} fails: {shared.detail}")
        return None
    return change


def _difference(what: str, shared: Attempt, apart: Attempt) -> Change | None:
    if shared.tests and apart.tests and (failed := apart.tests.failed - shared.tests.failed):
        return Change(what, f"fails in {min(failed)}")
    if shared.status is not Status.PASS:
        return None
    if apart.status.is_fault:
        return Change(what, f"fails: {apart.detail}")
    before, after = _raised(shared), _raised(apart)
    if after - before:
        return Change(what, f"meets {min(after - before)}", is_failure=False)
    if before - after:
        return Change(what, f"no longer meets {min(before - after)}", is_failure=False)
    return None


def _raised(attempt: Attempt) -> frozenset[str]:
    return frozenset().union(*(step.raised for step in attempt.steps))
