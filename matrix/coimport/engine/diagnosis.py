"""Turns a case into a finding."""

from collections.abc import Iterator
from dataclasses import replace

from coimport.model.findings import Finding, Observation, Severity
from coimport.model.libraries import file_name
from coimport.model.scenarios import Attempt, Ending, Phase, Scenario, Status
from coimport.rules import read_rule
from coimport.rules.evidence.case import Case, Cause, passed
from coimport.rules.evidence.frames import culprit_for_module, culprits_of, name
from coimport.support.words import count

UNEXPLAINED = "unexplained-clash"
CLASHES = (
    "type-registered-twice",
    "exception-translator",
    "two-openmp-runtimes",
    "shared-swig-table",
    "shared-internals",
    "stale-msvc-runtime",
    "library-name-clash",
    "symbol-captured",
)
MECHANISMS = (
    "thread-running-at-exit",
    "deadlock-at-exit",
    "python-called-after-exit",
    "library-torn-down",
    "wrong-heap-free",
)

_HOW = {
    Status.EXCEPTION: "raises",
    Status.CRASH: "crashes",
    Status.HANG: "hangs",
    Status.EARLY_EXIT: "ends the process",
}
_WHEN = {
    Phase.IMPORT: "on import",
    Phase.EXERCISE: "in its exercise",
    Phase.FINALIZE: "while the interpreter shuts down",
    Phase.UNLOAD: "in native teardown",
}


def diagnose(case: Case, reproduce: str) -> Finding:
    cause = _cause(case)
    message = cause.message if cause.proven else f"probably, {cause.message}"
    if not case.is_clash and cause.rule != "fails-alone":
        message = f"{_subject(case)} fails alone: {message}"
    return Finding(
        cause.rule,
        Severity.ERROR,
        message,
        cause.culprits,
        case.scenario.order,
        case.attempt.phase,
        reproduce=reproduce,
        today=_tried_fix(case) or cause.today,
        maintainers=cause.maintainers,
        mechanism=cause.mechanism,
        observations=tuple(_observations(case)),
        timeline=case.attempt.timeline,
        stacks=case.attempt.stacks,
        output=case.attempt.output,
    )


def _cause(case: Case) -> Cause:
    explainers = (*CLASHES, *MECHANISMS) if case.is_clash else MECHANISMS
    causes = [cause for rule in explainers if (cause := read_rule(rule).explain(case))]
    return next((cause for cause in causes if cause.proven), causes[0] if causes else _unknown(case))


def _unknown(case: Case) -> Cause:
    attempt = case.attempt
    culprits = culprits_of(attempt, case.inventory)
    what = f"{_HOW[attempt.status]} {_WHEN[attempt.phase or Phase.IMPORT]}"
    ask = "report it, with the command that reproduces it"
    if case.is_clash:
        others = (culprit_for_module(module, attempt, case.inventory) for module in case.scenario.order)
        known = {culprit.distribution for culprit in culprits[:1]}
        return Cause(
            UNEXPLAINED,
            f"{' and '.join(case.scenario.order)} pass alone, but together the process "
            f"{what.replace('its', 'an').replace('ends the process', 'ends early')}. The cause is not known",
            (*culprits[:1], *(other for other in others if other.distribution not in known), *culprits[1:]),
            "No known mechanism fits the evidence. The first file is where it happened, and may be the victim.",
            "use them in separate processes",
            ask,
        )
    if case.at_shutdown:
        return Cause(
            "crash-at-exit",
            f"{name(culprits[0])} {what}",
            culprits,
            "The script had ended. No known mechanism fits the evidence.",
            "end the program with os._exit() once its work is saved",
            ask,
        )
    where = f", in {name(culprits[0])}" if attempt.stacks else ""
    message = f"{_subject(case)} fails alone: it {what}{where}"
    return Cause("fails-alone", message, culprits, "", "mend this first, or try another version", ask)


def _subject(case: Case) -> str:
    return file_name(case.scenario.unload or "") or case.attempt.module or case.scenario.order[-1]


def _tried_fix(case: Case) -> str:
    """Only what was seen to work is offered in place of the cause's general advice."""
    if passed(case.reverse):
        return f"import {' before '.join(reversed(case.scenario.order))}"
    in_a_thread = any(not stack.is_main for stack in case.attempt.stacks[:1])  # it would only die of a NameError
    return "delete the objects before the script ends" if passed(case.released) and not in_a_thread else ""


def _observations(case: Case) -> Iterator[Observation]:
    scenario = case.scenario
    rate = f"{case.failures} of {count(case.runs, 'run')}"
    yield Observation(True, describe(scenario), case.attempt.detail, rate)
    if case.reverse:
        yield _tried(describe(replace(scenario, order=scenario.order[::-1])), case.reverse)
    if case.is_clash and len(scenario.order) > 1:
        yield Observation(False, "each alone")
    if case.released:
        yield _tried("with the objects released early", case.released)
    if passed(case.separated):
        yield Observation(False, "with pybind11's internals kept apart")
    if case.without_preload:
        yield _tried("without the preloaded library", case.without_preload)


def _tried(what: str, attempt: Attempt) -> Observation:
    return Observation(not passed(attempt), what, attempt.detail)


def describe(scenario: Scenario) -> str:
    closing = f", then close {scenario.unload}" if scenario.unload else ""
    ending = "" if scenario.ending in (Ending.ALIVE, Ending.ABRUPT) else f" (ending: {scenario.ending})"
    return f"import {', '.join(scenario.order)}{closing}{ending}"
