"""What the runs amount to: what was exercised, and the state of every binary. Pure."""

from collections.abc import Collection, Iterable, Mapping, Sequence
from dataclasses import replace

from coimport.engine.composer import with_parents
from coimport.engine.exercises import does_something
from coimport.engine.orders import Unit
from coimport.engine.request import Request
from coimport.engine.runs import Outcome
from coimport.model.attempts import Attempt, Phase
from coimport.model.binaries import Binary, Distribution
from coimport.model.findings import Gap
from coimport.model.ledger import LedgerEntry, State
from coimport.scan.facts import module_without_entry


def exercised_modules(outcomes: Iterable[Outcome]) -> set[str]:
    """List those whose exercise began, and had something to do."""
    ran = set()
    for outcome in outcomes:
        begun = {step.module for step in outcome.attempt.steps if step.phase is Phase.EXERCISE}
        for exercise in outcome.scenario.exercises:
            if exercise.module in begun and exercise.module not in outcome.attempt.idle:
                ran.add(exercise)
    return {exercise.module for exercise in ran if does_something(exercise)}


def exercised_distributions(outcomes: Iterable[Outcome], units: Sequence[Unit]) -> set[str]:
    exercised = exercised_modules(outcomes)
    distributions = set()
    for unit in units:
        for module in unit.modules:
            if exercised.intersection(with_parents(module)):
                distributions.add(unit.distribution)
    return distributions


def ledger_of(
    request: Request,
    outcomes: Sequence[Outcome],
    named: Collection[str],
    passed_over: Mapping[str, str],
    tested: Iterable[Attempt] = (),
) -> tuple[LedgerEntry, ...]:
    """Say what became of each binary of the `named` distributions, and of whatever else was loaded.

    `tested` holds the runs of a command, which exercises all that it imports.
    """
    states = _best_states(request, outcomes, tested)
    errors = _load_errors(outcomes)
    ledger = []
    for binary in request.inventory.binaries:
        is_peer = request.is_release and not request.is_subject(binary.distribution)
        entry = LedgerEntry(binary.distribution, binary.path, State.SCANNED, module=binary.module, is_peer=is_peer)
        if binary.path in states:
            ledger.append(replace(entry, state=states[binary.path]))
        elif binary.distribution in named:
            reason = passed_over.get(binary.module or binary.path) or errors.get(binary.path, "")
            ledger.append(_never_loaded(entry, binary, reason, request))
    return tuple(ledger)


def nothing_loaded(
    named: Sequence[Distribution], ledger: Sequence[LedgerEntry], passed_over: Mapping[str, str], hint: str = ""
) -> list[Gap]:
    """Tell of each package whose modules all failed to import, so that none of its native code was tested."""
    gaps = []
    for distribution in named:
        own = [entry for entry in ledger if entry.distribution == distribution.name]
        failed = [entry for entry in own if entry.module in passed_over]
        if failed and not any(entry.was_loaded for entry in own):
            message = f"no native module of {distribution.name} can be imported: {failed[0].reason}"
            gaps.append(Gap(message, hint or f"Pass --import {failed[0].module} to see why."))
    return gaps


def _load_errors(outcomes: Sequence[Outcome]) -> dict[str, str]:
    """Map each binary that failed to load to its error. One that ended a run comes before one that was caught."""
    caught, fatal = {}, {}
    for outcome in outcomes:
        for path, error in outcome.attempt.failed_loads.items():
            caught[path] = str(error)
        if outcome.failed and outcome.attempt.extension:
            fatal[outcome.attempt.extension] = outcome.attempt.detail
    return caught | fatal


def _never_loaded(entry: LedgerEntry, binary: Binary, reason: str, request: Request) -> LedgerEntry:
    if request.is_subject(binary.distribution) and (broken := module_without_entry(binary)):
        entry = replace(entry, module=entry.module or broken)
        reason = reason or f"it exports no PyInit_{broken.rpartition('.')[2]}, so Python cannot import it"
    if entry.module and (excuse := request.excuse_for(entry.module)) is not None:
        return replace(entry, state=State.LEFT_OUT, reason=excuse, excused=True)
    if reason:
        return replace(entry, state=State.LEFT_OUT, reason=reason)
    return replace(entry, reason="no scenario loaded it")


def _best_states(request: Request, outcomes: Sequence[Outcome], tested: Iterable[Attempt]) -> dict[str, State]:
    exercised = exercised_modules(outcomes)
    modules = {binary.path: binary.module or "" for binary in request.inventory.binaries}
    runs = [(outcome.attempt, False) for outcome in outcomes] + [(attempt, True) for attempt in tested]
    states: dict[str, State] = {}
    for attempt, exercises_all in runs:
        for step in attempt.steps:
            for path in step.loaded:
                if path in attempt.failed_loads or path == attempt.extension:
                    continue
                if path not in attempt.names:
                    state = State.LOADED
                elif exercises_all or exercised.intersection([*with_parents(modules.get(path, "")), step.module]):
                    state = State.EXERCISED
                else:
                    state = State.IMPORTED
                states[path] = min(state, states.get(path, state), key=list(State).index)
    return states
