"""The fewest changes whose return to the old file cures a failure."""

import functools
from collections.abc import Callable, Collection, Sequence
from dataclasses import replace

from coimport.checks.checked import Checked, Fault
from coimport.engine.orders import shrink
from coimport.model.findings import Verdict
from coimport.scan.process import process_of
from coimport.support import progress
from coimport.support.words import count, some
from coimport.versions.changes import Comparison
from coimport.versions.trying import Trier

_TRIED_SINGLY = 4


def blame_changes(new: Checked, comparison: Comparison, trier: Trier) -> tuple[list[str], list[str]]:
    """Return the packages at fault, and the sentences that say what was seen."""
    changed, old_file = comparison.changed, comparison.old_file
    if new.result.verdict is not Verdict.FAIL:
        return [], [f"{count(len(changed), 'package')} changed since {old_file}."]

    def check_mix(returned: Collection[str], known: frozenset[Fault]) -> Checked:
        progress.announce(f"trying {some(returned, 3)} as in {old_file}")
        return trier.check(replace(trier.selection, exactly=comparison.mix(returned)), new.repeats_to_believe, known)

    old = check_mix(changed, frozenset()) if changed else new
    notes = []
    for fault in sorted(new.faults & old.faults, key=lambda fault: sorted(fault.distributions)):
        notes.append(f"The failure of {some(sorted(fault.distributions))} is not new: {old_file} has it too.")
    if new.faults <= old.faults:
        return [], notes
    if old.result.incomplete and not new.result.incomplete:
        reason = old.result.incomplete[0].message
        return [], [*notes, f"No change can be blamed, because {old_file} could not be tested: {reason}"]

    @functools.cache
    def cures(returned: tuple[str, ...]) -> bool:
        mixed = check_mix(returned, old.faults)
        # A mix must not pass only because less of it was tested.
        is_whole = mixed.examined is not None and len(mixed.result.incomplete) <= len(new.result.incomplete)
        return is_whole and mixed.unimportable <= old.unimportable | new.unimportable and mixed.faults <= old.faults

    at_fault = _fewest(changed, _suspects(new, new.faults - old.faults, changed), cures)
    moves = [change for change in comparison.changes() if change.name in at_fault]
    told = "; ".join(f"{move.name} {move.old or 'absent'} -> {move.new or 'absent'}" for move in moves)
    return at_fault, [*notes, f"At fault: {told}. With only that as in {old_file}, the new failure is gone."]


def _suspects(new: Checked, faults: Collection[Fault], changed: Sequence[str]) -> list[str]:
    """List the changed packages that the failures name, and then those that they depend on."""
    names = []
    for finding in (error.finding for error in new.errors):
        names += [culprit.distribution for culprit in finding.culprits]
    for fault in faults:
        names += sorted(fault.distributions)
    if new.examined:
        process = process_of(new.examined.request.inventory)
        for name in list(names):
            names += process.required_by(name)
    return [name for name in dict.fromkeys(names) if name in changed]


def _fewest(changed: Sequence[str], suspects: Sequence[str], cures: Callable[[tuple[str, ...]], bool]) -> list[str]:
    """Try the likeliest alone, since each try is a whole check. Then halve the suspects, or else all that changed."""
    if len(changed) == 1:
        return list(changed)
    for name in suspects[:_TRIED_SINGLY]:
        if cures((name,)):
            return [name]
    start = suspects if len(suspects) > 1 and cures(tuple(suspects)) else changed
    return list(shrink(start, cures))
