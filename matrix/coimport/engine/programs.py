"""Diagnoses somebody's command: a program that dies, or a project's tests."""

import bisect
from collections.abc import Callable, Sequence
from dataclasses import replace

from coimport.engine.comparison import is_alike
from coimport.engine.diagnosis import (
    REPORT_IT,
    UNEXPLAINED,
    Diagnosis,
    damage_note,
    diagnose,
    finding_of,
    how_it_fails,
    observed,
)
from coimport.engine.narrowing import MOST_PASSES, Failure, confirm, narrow
from coimport.engine.orders import Unit
from coimport.engine.proof import Proof, prove
from coimport.engine.request import Composer, Request
from coimport.engine.runs import Outcome, Runs
from coimport.model.findings import Culprit
from coimport.model.scenarios import Attempt, Phase, Scenario, Status
from coimport.rules.evidence.case import Case, Cause
from coimport.rules.evidence.frames import SYSTEM, culprit_for_module, distribution_of_module, name, places_of

_CONFIRMING_RUNS = 2


def diagnose_program(first: Outcome, runs: Runs, request: Request) -> Diagnosis:
    """Its imports are tried first, since they are quick and have no side effects."""
    if request.diagnose and (found := _from_imports(first, runs, request)):
        return found
    return diagnose_command(first, runs, request)


def diagnose_command(first: Outcome, runs: Runs, request: Request) -> Diagnosis:
    """Without `request.diagnose`, the command is not run again."""
    failure, proof, cause = _watched_once(first, runs, request)
    for _ in range(2 if request.diagnose else 0):  # the second time, at the rate that it turned out to have
        failure = confirm(runs.outcome(first.scenario), runs, Composer(request), _CONFIRMING_RUNS)
        tested = prove(failure)
        moved = None if tested.cause else _move_imports(failure)
        if not (tested.cure or moved) or failure.recurs():
            proof, cause = tested, moved[0] if moved else tested.cause
            failure = replace(failure, reverse=moved[1], is_clash=True) if moved else failure
            break
    cause = cause or _no_clash(failure.case)
    finding = finding_of(failure, cause, proof, request)
    return Diagnosis(replace(finding, order=_as_written(failure.case, cause.culprits)), failure, proof)


def _watched_once(first: Outcome, runs: Runs, request: Request) -> tuple[Failure, Proof, Cause | None]:
    attempt = first.attempt
    case = Case([attempt], request.inventory, runs.runner.locate, scenario=first.scenario, trace=lambda: attempt)
    proof = prove(failure := Failure(runs, first, case, passes=1), experiments=False)
    return failure, proof, proof.cause


def imports_of(attempt: Attempt) -> tuple[str, ...]:
    """Of installed packages, as the program wrote them."""
    return tuple(dict.fromkeys(step.module for step in attempt.steps if step.phase is Phase.IMPORT and step.module))


def _from_imports(first: Outcome, runs: Runs, request: Request) -> Diagnosis | None:
    attempt, order = first.attempt, imports_of(first.attempt)
    if not order or attempt.phase is Phase.EXERCISE or attempt.is_interrupted:
        return None
    if attempt.status is Status.EXCEPTION and not places_of(attempt, request.inventory):
        return None  # such as a module that is not installed
    # An import that the program expects to fail must not end the scenario.
    scenario = Scenario(order, optional=tuple(module for module in order if module != attempt.module))
    runs = replace(runs, deadline=10 + 4 * attempt.seconds)
    (outcome,) = runs.run([scenario])
    if not is_alike(outcome.attempt, attempt):
        return None
    needed = tuple(module for module in order if module not in outcome.attempt.skipped)
    runs.add(scenario := Scenario(needed), outcome.attempt)
    units = [Unit((module,), distribution_of_module(module, request.inventory)) for module in needed]

    def narrowed() -> Failure:
        return narrow(runs.outcome(scenario), runs, Composer(request), units)

    found = diagnose(narrowed(), request, narrowed)
    finding = found.finding
    rows = [observed("the command", first), *finding.observations]
    finding = replace(finding, python_stack=attempt.python_stack or finding.python_stack)
    if cure := found.proof.cure and found.proof.cure.scenario.experiment:
        helped = runs.until_failure(replace(first.scenario, experiment=cure), 2)
        if is_alike(helped.attempt, attempt):
            return None  # the program has this fault for another reason
        rows.append(observed(f"the command, {cure.title}", helped))
    return replace(found, finding=replace(finding, observations=tuple(rows)))


def _move_imports(failure: Failure) -> tuple[Cause, Outcome] | None:
    """Looks for one import that must come before another. That shows a clash, though not its cause."""
    case, first = failure.case, failure.case.scenario.order
    order = [module for module in imports_of(case.attempt) if distribution_of_module(module, case.inventory)]
    if len(order) < 2 or failure.passes > MOST_PASSES or first:
        return None

    def helps(early: Sequence[str]) -> bool:
        return failure.runs.run([failure.changed(order=tuple(early))], 1, failure.timeout)[0].passed

    place = {each.distribution for each in places_of(case.attempt, case.inventory)[:1]}
    likely = [module for module in order[1:] if distribution_of_module(module, case.inventory) in place][:1]
    if likely and helps(likely):
        victim = likely[0]
    elif helps(order[::-1]):
        backwards = order[::-1]
        victim = backwards[_first_true(len(order), lambda index: helps(backwards[: index + 1]))]
    else:
        return None
    earlier = order[: order.index(victim)]
    if not earlier:
        return None
    other = earlier[_first_true(len(earlier), lambda index: not helps([*earlier[: index + 1], victim]))]
    reverse = failure.under(order=(victim,))
    if not failure.is_cured(reverse):
        return None
    cause = Cause(
        UNEXPLAINED,
        f"the command {_how(case.attempt)} only if {other} is imported before {victim}. The cause is not known",
        tuple(culprit_for_module(module, case.attempt, case.inventory) for module in (other, victim)),
        f"No known cause was proved, and either package may be at fault.{damage_note(case.attempt)}",
        "",
        REPORT_IT,
    )
    return cause, reverse


def _first_true(length: int, holds: Callable[[int], bool]) -> int:
    """It is known to hold for the last index."""
    return bisect.bisect_left(range(length - 1), True, key=holds)


def _no_clash(case: Case) -> Cause:
    attempt = case.attempt
    is_native = attempt.status in (Status.CRASH, Status.HANG) or attempt.extension
    places = places_of(attempt, case.inventory) if is_native else ()
    places = tuple(sorted(places, key=lambda each: each.distribution == SYSTEM))
    where = f" in {name(places[0])}" if places else ""
    if attempt.is_interrupted:
        return Cause(
            "command-failed",
            f"the command was interrupted{where}",
            places,
            "The stacks show where each thread was.",
            "",
            "",
        )
    if places and case.at_shutdown:
        message = f"{name(places[0])} {how_it_fails(attempt)}"
        today = "end the program with os._exit() once its work is saved"
        return Cause(
            "crash-at-exit", message, places, f"No known cause was proved.{damage_note(attempt)}", today, REPORT_IT
        )
    return Cause(
        "command-failed",
        f"the command {_how(attempt)}{where}, and no clash was found: {attempt.detail.rstrip(': ')}",
        places,
        damage_note(attempt).strip(),
        f"try another version of {name(places[0])}" if places else "",
        REPORT_IT if places else "",
    )


def _how(attempt: Attempt) -> str:
    return {Status.CRASH: "crashes", Status.HANG: "hangs"}.get(attempt.status, "fails")


def _as_written(case: Case, culprits: Sequence[Culprit]) -> tuple[str, ...]:
    """The program's imports that brought the culprits in."""
    steps = [step for step in case.attempt.steps if step.phase is Phase.IMPORT and step.module]
    chosen = set()
    for culprit in culprits:
        loaders = (step.module for step in steps if culprit.file in step.loaded)
        owners = (s.module for s in steps if distribution_of_module(s.module, case.inventory) == culprit.distribution)
        chosen.add(next(loaders, None) or next(owners, None))
    return tuple(module for module in imports_of(case.attempt) if module in chosen)
