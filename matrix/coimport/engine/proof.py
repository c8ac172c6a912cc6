"""Asks each rule about a failure, and believes it only after its experiment."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field

from coimport.engine.comparison import is_alike
from coimport.engine.narrowing import MOST_PASSES, Failure
from coimport.engine.runs import Outcome
from coimport.rules import read_rule, rule_names
from coimport.rules.evidence.case import Cause
from coimport.rules.evidence.hooks import together

_SHARED_STATE = (
    "type-registered-twice",
    "name-registered-twice",
    "built-for-numpy-1",
    "exception-translator",
    "two-openmp-runtimes",
    "shared-swig-table",
    "shared-internals",
    "stale-msvc-runtime",
    "library-name-clash",
    "process-state-changed",
    "float-mode-changed",
)
_TRACED = ("leaked-cxx-runtime", "symbol-captured")  # these need one more run, under the loader's trace
_MECHANISMS = (
    "fork-after-threads",
    "thread-running-at-exit",
    "deadlock-at-exit",
    "python-called-after-exit",
    "library-torn-down",
    "wrong-heap-free",
)
_RANKED = {*_SHARED_STATE, *_TRACED, *_MECHANISMS}  # any other rule is asked after the first group
_TRIED_SINGLY = 3


@dataclass
class Proof:
    cause: Cause | None = None
    cure: Outcome | None = None  # the scenario passing under the cause's experiment
    suspects: list[Cause] = field(default_factory=list)
    cleared: list[Cause] = field(default_factory=list)  # it fails just the same without their hazards


def prove(failure: Failure, *, experiments: bool = True) -> Proof:
    proof, singly = Proof(), _TRIED_SINGLY
    experiments = experiments and failure.passes <= MOST_PASSES
    for causes in _rounds(failure):
        certain = next((cause for cause in causes if cause.is_certain), None)
        if certain:
            return Proof(certain, _cure(failure, certain, Proof()) if experiments else None)
        if not experiments:
            proof.suspects += [cause for cause in causes if cause.is_likely]
            continue
        for cause in causes[:singly]:
            if cure := _cure(failure, cause, proof):
                return Proof(cause, cure)
        rest, singly = causes[singly:], max(singly - len(causes), 1)
        if (found := _among(failure, rest, proof)) and (cure := _cure(failure, found, proof)):
            return Proof(found, cure)
    return proof


def _rounds(failure: Failure) -> Iterator[list[Cause]]:
    """Likeliest first. How a clash kills the process is less use than what clashes, so there it comes last."""

    def ask(rules: Sequence[str]) -> list[Cause]:
        return [cause for rule in rules for cause in read_rule(rule).explain(failure.case)]

    shared = ask([*_SHARED_STATE, *(name for name in rule_names() if name not in _RANKED)])
    yield [cause for cause in shared if cause.is_certain or cause.is_likely]
    if not failure.is_clash:
        yield ask(_MECHANISMS)
    traced = ask(_TRACED)
    yield [cause for cause in traced if cause.is_likely]
    yield [cause for cause in (*traced, *shared) if not (cause.is_certain or cause.is_likely)]
    if failure.is_clash:
        yield ask(_MECHANISMS)


def _cure(failure: Failure, cause: Cause, proof: Proof) -> Outcome | None:
    outcomes = []
    for experiment in cause.experiments():
        outcomes.append(outcome := failure.under(experiment=experiment))
        if failure.is_cured(outcome):
            return outcome
    is_cleared = outcomes and all(is_alike(each.attempt, failure.case.attempt) for each in outcomes)
    (proof.cleared if is_cleared else proof.suspects).append(cause)
    return None


def _among(failure: Failure, causes: Sequence[Cause], proof: Proof) -> Cause | None:
    """Removes many hazards at once, and halves them while that helps."""
    experiments = [(cause, found[0]) for cause in causes if (found := cause.experiments())]
    proof.suspects += [cause for cause in causes if cause not in [each for each, _ in experiments]]

    def helps(chosen: slice) -> bool:
        scenario = failure.changed(experiment=together(each for _, each in experiments[chosen]))
        return not is_alike(failure.runs.run([scenario], 1, failure.timeout)[0].attempt, failure.case.attempt)

    if len(experiments) > 1 and not helps(slice(None)):
        proof.cleared += [cause for cause, _ in experiments]
        return None
    low, high = 0, len(experiments)
    while high - low > 1:
        middle = (low + high) // 2
        low, high = (low, middle) if helps(slice(low, middle)) else (middle, high)
    proof.suspects += [cause for cause, _ in experiments[high:]]
    return experiments[low][0] if experiments else None
