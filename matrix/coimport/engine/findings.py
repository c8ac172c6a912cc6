"""Puts a failure and its proof into words. Advice is given as tried only if it was seen to pass."""

from collections.abc import Iterator, Sequence
from dataclasses import replace

from coimport.engine.describe import describe
from coimport.engine.failure import Failure
from coimport.engine.proof import Proof
from coimport.engine.request import Request
from coimport.engine.runs import Outcome
from coimport.engine.unknown import FAILS_ALONE, SEPARATE, SKIP_SHUTDOWN, subject_of
from coimport.model.attempts import Phase, Status
from coimport.model.faults import Damage
from coimport.model.findings import Culprit, Finding, Observation, Severity
from coimport.model.scenarios import Ending
from coimport.rules.evidence.case import Case, Cause
from coimport.rules.evidence.frames import SYSTEM, distribution_of_module, places_of
from coimport.support.words import count

_MOST_SUSPECTS = 5


def finding_of(failure: Failure, cause: Cause, proof: Proof, request: Request) -> Finding:
    scenario, attempt = failure.case.scenario, failure.case.attempt
    endings = _other_endings(failure) if request.diagnose else {}
    needed = [distribution_of_module(module, request.inventory) for module in (*scenario.order, *failure.also_imports)]
    needed += [culprit.distribution for culprit in cause.culprits]
    needed += cause.other_packages
    message, fails_alone = cause.message, _fails_alone(failure, cause)
    if fails_alone and cause.rule != FAILS_ALONE:
        message = f"{subject_of(failure)} fails alone: {message}"
    return Finding(
        cause.rule,
        Severity.ERROR,
        message,
        cause.culprits,
        _as_written(failure.case, cause.culprits) if scenario.command else scenario.order,
        attempt.phase,
        reproduce=request.reproduce(scenario, list(filter(None, needed))),
        today=_advice(failure, cause, proof, endings, request),
        maintainers=cause.maintainers,
        mechanism=cause.mechanism,
        observations=tuple(dict.fromkeys(_observations(failure, proof, endings))),
        timeline=attempt.timeline,
        stacks=attempt.stacks,
        output=attempt.output,
        python_stack=attempt.python_stack,
        suspects=_suspects(failure, proof),
        fails_alone=fails_alone,
    )


def observed(what: str, outcome: Outcome) -> Observation:
    runs, attempt = len(outcome.attempts), outcome.attempt
    rate = f"{outcome.failures or runs} of {count(runs, 'run')}"
    if outcome.failed and attempt.seed and outcome.scenario.seed is None and not outcome.always_failed:
        rate += f", first with PYTHONHASHSEED={attempt.seed}"
    return Observation(not outcome.passed, what, attempt.detail, rate)


def _fails_alone(failure: Failure, cause: Cause) -> bool:
    case = failure.case
    if case.scenario.command or failure.is_clash or failure.also_imports or isinstance(case.attempt.how, Damage):
        return False
    parties = {culprit.distribution for culprit in cause.culprits} - {SYSTEM}
    return cause.rule == FAILS_ALONE or len(parties) < 2


def _suspects(failure: Failure, proof: Proof) -> tuple[str, ...]:
    """List the hazards that were not ruled out. An exception from the user's own line has nothing to do with them."""
    attempt = failure.case.attempt
    is_in_a_package = any(place.distribution != SYSTEM for place in places_of(attempt, failure.case.inventory))
    if attempt.status in (Status.EXCEPTION, Status.EARLY_EXIT) and not (is_in_a_package or failure.is_clash):
        return ()
    hazards = dict.fromkeys(cause.hazard for cause in proof.suspects if cause.hazard)
    return tuple(hazards)[:_MOST_SUSPECTS]


def _as_written(case: Case, culprits: Sequence[Culprit]) -> tuple[str, ...]:
    """List the command's imports that brought the culprits in."""
    steps = [step for step in case.attempt.steps if step.phase is Phase.IMPORT and step.module]
    chosen = set()
    for culprit in culprits:
        loaders = [step.module for step in steps if culprit.file in step.loaded]
        for step in steps:
            if not loaders and distribution_of_module(step.module, case.inventory) == culprit.distribution:
                loaders.append(step.module)
        chosen.update(loaders[:1])
    return tuple(module for module in case.attempt.imports if module in chosen)


def _other_endings(failure: Failure) -> dict[Ending, Outcome]:
    scenario = failure.case.scenario
    if not failure.case.at_shutdown or scenario.command or scenario.unload:
        return {}
    tried = {Ending.ABRUPT: failure.runs.until_failure(failure.changed(ending=Ending.ABRUPT), 2, failure.timeout)}
    # A thread whose objects are deleted would only die of a NameError.
    if scenario.exercises and scenario.ending is Ending.ALIVE and not failure.case.attempt.in_a_thread:
        tried[Ending.RELEASED] = failure.under(ending=Ending.RELEASED)
    return tried


def _advice(failure: Failure, cause: Cause, proof: Proof, endings: dict[Ending, Outcome], request: Request) -> str:
    if tried := _advice_that_worked(failure, proof, endings, request):
        return ", or ".join(tried)
    if Ending.ABRUPT in endings and endings[Ending.ABRUPT].passed:
        if cause.today == SKIP_SHUTDOWN or "os._exit" in cause.today:
            return SKIP_SHUTDOWN
        return f"{cause.today} (not tried), or {SKIP_SHUTDOWN}"
    if failure.is_clash and cause.today == SEPARATE:
        return SEPARATE
    if failure.is_clash and cause.today.startswith(SEPARATE):
        return f"{cause.today} (only the first was tried)"
    if cause.is_certain and request.diagnose and cause.experiments():  # its own advice was seen to fail
        return "try another version (not tried)"
    return f"{cause.today} (not tried)" if cause.today else ""


def _advice_that_worked(failure: Failure, proof: Proof, endings: dict[Ending, Outcome], request: Request) -> list[str]:
    tried = []
    if failure.reverse and failure.is_cured(failure.reverse):
        first = " first" if failure.reverse.scenario.command else ""
        tried.append(f"import {' before '.join(failure.reverse.scenario.order)}{first}")
    if Ending.RELEASED in endings and failure.is_cured(endings[Ending.RELEASED]):
        tried.append("delete the objects before the script ends")
    if proof.cure and (experiment := proof.cure.scenario.experiment) and not experiment.instruments:
        written = f"; `{request.fix_flag}` writes the files that do this" if experiment.code or experiment.files else ""
        tried.append(f"run it {experiment.title}{written}")
    return tried


def _observations(failure: Failure, proof: Proof, endings: dict[Ending, Outcome]) -> Iterator[Observation]:
    scenario = failure.case.scenario
    yield observed(describe(scenario), failure.outcome)
    if failure.reverse:
        yield observed(describe(failure.reverse.scenario), failure.reverse)
    if failure.is_clash and len(scenario.order) > 1 and not scenario.command:
        yield Observation(False, "each alone")
    if Ending.RELEASED in endings:
        yield observed("with the objects released early", endings[Ending.RELEASED])
    if proof.cure and proof.cure.scenario.experiment:
        row = observed(proof.cure.scenario.experiment.title, proof.cure)
        yield replace(row, failed=False, detail="fewer tests fail") if row.failed else row
    if proof.cure and proof.cause and (control := proof.cause.control):
        yield observed(control.title, failure.runs.outcome(failure.changed(experiment=control)))
    if failure.without_preload:
        yield observed("without the preloaded library", failure.without_preload)
