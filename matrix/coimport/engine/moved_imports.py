"""Looks, in a command, for an import that helps when it comes first. That shows who is involved, though not why."""

import bisect
from collections.abc import Callable, Sequence

from coimport.engine.failure import Failure
from coimport.engine.likeness import is_alike
from coimport.engine.runs import Outcome
from coimport.engine.unknown import COMMAND_FAILED, REPORT_IT, UNEXPLAINED, damage_note, how_a_command_fails
from coimport.model.attempts import Status
from coimport.model.findings import Culprit
from coimport.model.libraries import file_name, is_standard_module
from coimport.rules.evidence.case import Case, Cause
from coimport.rules.evidence.frames import culprit_at, culprit_for_module, distribution_of_module, places_of


def move_imports(failure: Failure) -> tuple[Cause, Outcome] | None:
    """Return what was learned, and the command passing with the victim imported first."""
    case = failure.case
    if not case.scenario.command or case.scenario.order or not failure.can_be_tested:
        return None
    order = [module for module in case.attempt.imports if distribution_of_module(module, case.inventory)]
    failure.expect_runs(besides_the_proof=2 * len(order).bit_length())
    victim = _victim(failure, order)
    if victim is None:
        return None
    reverse = failure.under(order=(victim,))
    if not failure.is_cured(reverse):
        return None
    how, note = how_a_command_fails(case.attempt), damage_note(case.attempt)
    earlier = _imported_before(case, victim)
    harmed = culprit_for_module(victim, case.attempt, case.inventory)
    if other := _needed_before(failure, list(earlier), victim):
        message = f"the command {how} only if {other} is imported before {victim}. The cause is not known"
        mechanism = f"No known cause was proved, and either package may be at fault.{note}"
        return Cause(UNEXPLAINED, message, (earlier[other], harmed), mechanism, "", REPORT_IT), reverse
    message = f"the command {how} unless {victim} is imported at its start. The cause is not known"
    mechanism = f"No other import was shown to matter. Look at what the program does before this one.{note}"
    places = [place for place in places_of(case.attempt, case.inventory) if place.distribution == harmed.distribution]
    return Cause(COMMAND_FAILED, message, (*places[:1],) or (harmed,), mechanism, "", REPORT_IT), reverse


def _victim(failure: Failure, order: Sequence[str]) -> str | None:
    """Find the import that helps when it comes first. The package where the command failed is the likeliest."""
    case = failure.case
    is_native = case.attempt.status is not Status.EXCEPTION or case.attempt.extension
    movable = order if is_native else order[1:]
    for place in places_of(case.attempt, case.inventory)[:1]:
        likely = [module for module in movable if distribution_of_module(module, case.inventory) == place.distribution]
        if likely and _helps(failure, likely[:1]):
            return likely[0]
    backwards = order[::-1]
    if len(order) < 2 or not _helps(failure, backwards):
        return None
    return backwards[_first_true(len(order), lambda index: _helps(failure, backwards[: index + 1]))]


def _imported_before(case: Case, victim: str) -> dict[str, Culprit]:
    """List the packages that came before `victim`, and the standard library's native modules, such as readline."""
    earlier = {}
    for step in case.attempt.steps:
        if step.module == victim:
            break
        if step.module and distribution_of_module(step.module, case.inventory):
            earlier[step.module] = culprit_for_module(step.module, case.attempt, case.inventory)
        elif not step.module:
            for path in filter(is_standard_module, step.loaded):
                if not path.endswith(".dll"):  # Windows keeps their libraries in the same folder
                    earlier[file_name(path).partition(".")[0]] = culprit_at(path, case.inventory)
    return earlier


def _needed_before(failure: Failure, earlier: Sequence[str], victim: str) -> str | None:
    """Find the import that brings the failure back when it goes ahead of `victim`.

    Moving an import also changes its thread and what has run before it. So all of these runs move it alike.
    """
    tries = 1 if failure.outcome.always_failed else failure.tries

    def fails_after(index: int) -> bool:
        scenario = failure.changed(order=(*earlier[: index + 1], victim))
        return is_alike(failure.runs.until_failure(scenario, tries, failure.timeout).attempt, failure.case.attempt)

    if not earlier or not fails_after(len(earlier) - 1):
        return None
    index = _first_true(len(earlier), fails_after)
    without_it = failure.under(order=(*earlier[:index], victim))
    return earlier[index] if failure.is_cured(without_it) else None


def _helps(failure: Failure, early: Sequence[str]) -> bool:
    return failure.runs.run_one(failure.changed(order=tuple(early)), 1, failure.timeout).passed


def _first_true(length: int, holds: Callable[[int], bool]) -> int:
    """It is known to hold for the last index."""
    return bisect.bisect_left(range(length - 1), True, key=holds)
