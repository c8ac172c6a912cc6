"""Puts a failure and its proof into words. Advice is given as tried only if it was seen to pass."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace

from coimport.engine.narrowing import MOST_PASSES, Failure
from coimport.engine.proof import Proof, prove
from coimport.engine.request import Request, describe
from coimport.engine.runs import Outcome
from coimport.model.findings import Finding, Observation, Severity
from coimport.model.libraries import file_name
from coimport.model.scenarios import Attempt, Ending, Phase, Sign, Status
from coimport.rules.evidence.case import Cause
from coimport.rules.evidence.frames import SYSTEM, culprit_for_module, culprits_of, distribution_of_module, name
from coimport.support.words import count, some

UNEXPLAINED = "unexplained-clash"
REPORT_IT = "report it, with the command that reproduces it"
_SKIP_SHUTDOWN = "end the program with os._exit() once its work is saved"
_SEPARATE = "use them in separate processes"
_MOST_SUSPECTS = 5

_HOW = {
    Status.EXCEPTION: "raises",
    Status.CRASH: "crashes",
    Status.HANG: "hangs",
    Status.EARLY_EXIT: "ends early",
}
_WHEN = {
    Phase.IMPORT: "on import",
    Phase.EXERCISE: "in its exercise",
    Phase.FINALIZE: "while the interpreter shuts down",
    Phase.UNLOAD: "in native teardown",
}


@dataclass(frozen=True)
class Diagnosis:
    finding: Finding
    failure: Failure
    proof: Proof


def diagnose(failure: Failure, request: Request, narrow_again: Callable[[], Failure]) -> Diagnosis:
    proof = prove(failure) if request.diagnose else Proof()
    if request.diagnose and (proof.cure or failure.is_clash) and failure.passes <= MOST_PASSES and not failure.recurs():
        failure = narrow_again()  # now at its real rate
        proof = prove(failure)
        if proof.cure and not failure.recurs():
            proof = prove(failure, experiments=False)
    cause = proof.cause or _unknown(failure)
    parties = {each.distribution for each in cause.culprits} - {SYSTEM}
    if cause.rule != "fails-alone" and not (failure.is_clash or failure.also_imports) and len(parties) < 2:
        cause = replace(cause, message=f"{_subject(failure)} fails alone: {cause.message}")
    return Diagnosis(finding_of(failure, cause, proof, request), failure, proof)


def finding_of(failure: Failure, cause: Cause, proof: Proof, request: Request) -> Finding:
    scenario, attempt = failure.case.scenario, failure.case.attempt
    endings = _other_endings(failure) if request.diagnose else {}
    needed = [distribution_of_module(module, request.inventory) for module in (*scenario.order, *failure.also_imports)]
    needed += [*(each.distribution for each in cause.culprits), *cause.other_packages]
    return Finding(
        cause.rule,
        Severity.ERROR,
        cause.message,
        cause.culprits,
        scenario.order,
        attempt.phase,
        reproduce=request.reproduce(scenario, [each for each in needed if each]),
        today=_advice(failure, cause, proof, endings, request),
        maintainers=cause.maintainers,
        mechanism=cause.mechanism,
        observations=tuple(dict.fromkeys(_observations(failure, proof, endings))),
        timeline=attempt.timeline,
        stacks=attempt.stacks,
        output=attempt.output,
        python_stack=attempt.python_stack,
        suspects=tuple(dict.fromkeys(each.hazard for each in proof.suspects if each.hazard))[:_MOST_SUSPECTS],
    )


def how_it_fails(attempt: Attempt) -> str:
    return f"{_HOW[attempt.status]} {_WHEN[attempt.phase or Phase.IMPORT]}"


def damage_note(attempt: Attempt) -> str:
    if attempt.sign is not Sign.DAMAGED_HEAP:
        return ""
    return " The heap was damaged earlier, perhaps by a write past the end of a block; AddressSanitizer can find where."


def _unknown(failure: Failure) -> Cause:
    case, attempt = failure.case, failure.case.attempt
    culprits, what = culprits_of(attempt, case.inventory), how_it_fails(attempt)
    if failure.is_clash or failure.also_imports:
        modules = (*case.scenario.order, *failure.also_imports[:1])
        others = (culprit_for_module(module, attempt, case.inventory) for module in modules)
        message = f"{' and '.join(modules)} each pass alone, but together the process {what.replace('its', 'an')}"
        if not failure.is_clash:
            message = f"{_subject(failure)} {what}, in a process that also imports {some(failure.also_imports, 3)}"
        return Cause(
            UNEXPLAINED,
            f"{message}. The cause is not known",
            (*culprits[:1], *(each for each in others if each.distribution != culprits[0].distribution), *culprits[1:]),
            "No known cause was proved. The first file is where it happened, and may be the "
            f"victim.{damage_note(attempt)}",
            _SEPARATE,
            REPORT_IT,
        )
    if case.at_shutdown:
        mechanism = f"The script had ended. No known cause was proved.{damage_note(attempt)}"
        return Cause("crash-at-exit", f"{name(culprits[0])} {what}", culprits, mechanism, _SKIP_SHUTDOWN, REPORT_IT)
    where = f", in {name(culprits[0])}" if attempt.stacks or attempt.extension else ""
    message = f"{_subject(failure)} fails alone: it {what}{where}"
    today = "fix this first, or try another version"
    return Cause("fails-alone", message, culprits, damage_note(attempt).strip(), today, REPORT_IT)


def _subject(failure: Failure) -> str:
    case = failure.case
    named = case.attempt.module if case.attempt.phase is not Phase.IMPORT else None
    return file_name(case.scenario.unload or "") or named or case.scenario.order[-1]


def _other_endings(failure: Failure) -> dict[Ending, Outcome]:
    scenario, attempt = failure.case.scenario, failure.case.attempt
    if not failure.case.at_shutdown or scenario.command or scenario.unload:
        return {}
    abrupt = failure.changed(ending=Ending.ABRUPT)
    tried = {Ending.ABRUPT: failure.runs.until_failure(abrupt, 2, failure.timeout)}
    in_a_thread = any(not stack.is_main for stack in attempt.stacks[:1])  # it would only die of a NameError
    if scenario.exercises and scenario.ending is Ending.ALIVE and not in_a_thread:
        tried[Ending.RELEASED] = failure.under(ending=Ending.RELEASED)
    return tried


def _advice(failure: Failure, cause: Cause, proof: Proof, endings: dict[Ending, Outcome], request: Request) -> str:
    tried = []
    if failure.reverse and failure.is_cured(failure.reverse):
        first = " first" if failure.reverse.scenario.command else ""
        tried.append(f"import {' before '.join(failure.reverse.scenario.order)}{first}")
    if Ending.RELEASED in endings and failure.is_cured(endings[Ending.RELEASED]):
        tried.append("delete the objects before the script ends")
    if proof.cure and (experiment := proof.cure.scenario.experiment):
        written = f"; `{request.fix_flag}` writes the files that do this" if experiment.code or experiment.files else ""
        tried.append(f"run it {experiment.title}{written}")
    if not tried and Ending.ABRUPT in endings and endings[Ending.ABRUPT].passed:
        own = [] if "os._exit" in cause.today else [f"{cause.today} (not tried)"]
        tried += [*own, _SKIP_SHUTDOWN]
    if tried:
        return ", or ".join(tried)
    if failure.is_clash and cause.today.startswith(_SEPARATE):
        return cause.today if cause.today == _SEPARATE else f"{cause.today} (only the first was tried)"
    if cause.is_certain and cause.experiments():  # its own advice was seen to fail
        return "try another version (not tried)"
    return f"{cause.today} (not tried)" if cause.today else ""


def _observations(failure: Failure, proof: Proof, endings: dict[Ending, Outcome]) -> Iterator[Observation]:
    yield observed(describe(failure.case.scenario), failure.outcome)
    if failure.reverse:
        yield observed(describe(failure.reverse.scenario), failure.reverse)
    if failure.is_clash and len(failure.case.scenario.order) > 1 and not failure.case.scenario.command:
        yield Observation(False, "each alone")
    if Ending.RELEASED in endings:
        yield observed("with the objects released early", endings[Ending.RELEASED])
    if proof.cure and proof.cure.scenario.experiment:
        row = observed(proof.cure.scenario.experiment.title, proof.cure)
        yield replace(row, failed=False, detail="fewer tests fail") if row.failed else row
    if failure.without_preload:
        yield observed("without the preloaded library", failure.without_preload)


def observed(what: str, outcome: Outcome) -> Observation:
    runs = len(outcome.attempts)
    rate = f"{outcome.failures or runs} of {count(runs, 'run')}"
    return Observation(not outcome.passed, what, outcome.attempt.detail, rate)
