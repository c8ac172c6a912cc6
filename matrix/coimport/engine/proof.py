"""Asks each rule about a failure, and believes it only after its experiment."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field

from coimport.engine.failure import Failure
from coimport.engine.likeness import is_alike
from coimport.engine.runs import Outcome
from coimport.model.scenarios import Experiment
from coimport.rules import all_rules
from coimport.rules.evidence.case import Cause
from coimport.rules.evidence.hooks import together
from coimport.rules.evidence.rule import Stage

_TRIED_SINGLY = 3


@dataclass
class Proof:
    cause: Cause | None = None
    cure: Outcome | None = None  # the scenario passing under the cause's experiment
    suspects: list[Cause] = field(default_factory=list)
    cleared: list[Cause] = field(default_factory=list)  # it fails just the same without their hazards
    is_unrivalled: bool = False  # the cause is certain, and none that an experiment could prove ranks above it


def prove(failure: Failure, *, experiments: bool = True) -> Proof:
    proof, singly = Proof(), _TRIED_SINGLY
    experiments = experiments and failure.can_be_tested
    for causes in _rounds(failure):
        for cause in causes:
            if cause.is_certain:
                cure = _cure(failure, cause, Proof()) if experiments else None
                return Proof(cause, cure, is_unrivalled=not proof.suspects)
        if not experiments:
            proof.suspects += [cause for cause in causes if cause.is_likely]
            continue
        failure.expect_runs(besides_the_proof=min(len(causes), singly + 2))
        for cause in causes[:singly]:
            if cure := _cure(failure, cause, proof):
                return Proof(cause, cure)
        found = _among(failure, causes[singly:], proof)
        if found and (cure := _cure(failure, found, proof)):
            return Proof(found, cure)
        singly = max(singly - len(causes), 1)
    return proof


def _rounds(failure: Failure) -> Iterator[list[Cause]]:
    """Yield the possible causes in groups, likeliest first. A stage is asked only when its turn comes."""
    shared_likely, shared_rest = _ask(Stage.SHARED_STATE, failure)
    yield shared_likely
    if not failure.is_clash:
        yield _all_of(Stage.MECHANISM, failure)
    traced_likely, traced_rest = _ask(Stage.TRACED, failure)
    yield traced_likely
    yield [*traced_rest, *shared_rest]
    if failure.is_clash:
        yield _all_of(Stage.MECHANISM, failure)


def _ask(stage: Stage, failure: Failure) -> tuple[list[Cause], list[Cause]]:
    """Return the likely causes, and the rest."""
    likely, rest = [], []
    for cause in _all_of(stage, failure):
        if cause.is_certain or cause.is_likely:
            likely.append(cause)
        else:
            rest.append(cause)
    return likely, rest


def _all_of(stage: Stage, failure: Failure) -> list[Cause]:
    causes: list[Cause] = []
    for rule in all_rules():
        if rule.stage is stage:
            causes += rule.explain(failure.case)
    return causes


def _cure(failure: Failure, cause: Cause, proof: Proof) -> Outcome | None:
    """Try a cause's experiments. If none cures, note in `proof` whether they cleared it."""
    outcomes = []
    for experiment in cause.experiments():
        outcome = failure.under(experiment=experiment)
        if failure.is_cured(outcome):
            helped_otherwise = cause.control and failure.is_cured(failure.under(experiment=cause.control))
            return None if helped_otherwise else outcome
        outcomes.append(outcome)
    if outcomes and all(is_alike(outcome.attempt, failure.case.attempt) for outcome in outcomes):
        proof.cleared.append(cause)
    else:
        proof.suspects.append(cause)
    return None


def _among(failure: Failure, causes: Sequence[Cause], proof: Proof) -> Cause | None:
    """Remove many hazards at once, and halve them while that helps."""
    testable: list[Cause] = []
    experiments: list[Experiment] = []
    for cause in causes:
        if found := cause.experiments():
            testable.append(cause)
            experiments.append(found[0])
        else:
            proof.suspects.append(cause)
    if not testable:
        return None

    def helps(chosen: Sequence[Experiment]) -> bool:
        outcome = failure.runs.run_one(failure.changed(experiment=together(chosen)), 1, failure.timeout)
        return not is_alike(outcome.attempt, failure.case.attempt)

    if len(testable) > 1 and not helps(experiments):
        proof.cleared += testable
        return None
    low, high = 0, len(testable)
    while high - low > 1:
        middle = (low + high) // 2
        if helps(experiments[low:middle]):
            high = middle
        else:
            low = middle
    proof.suspects += testable[high:]
    return testable[low]
