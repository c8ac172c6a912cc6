"""What became of each release file and native binary, as tables."""

from collections import Counter
from collections.abc import Iterable, Sequence

from coimport.model.ledger import LedgerEntry, State
from coimport.model.results import Result
from coimport.report.rows import Row, Table, grouped
from coimport.report.wording import Tone, natural_order
from coimport.support.words import count

_MODULES_NAMED = 15
_ALIKE_NAMED = 5
_STATES = list(State)


def ledgers(result: Result) -> list[tuple[str, Sequence[LedgerEntry]]]:
    """The native binaries of each cell, or else those of the result itself, under an empty name."""
    found = [(cell.cell, cell.ledger or ()) for cell in result.cells] or [("", result.ledger)]
    binaries = [(name, [each for each in entries if not each.is_release_file]) for name, entries in found]
    return [(name, entries) for name, entries in binaries if entries]


def release_files_table(result: Result) -> Table:
    files = sorted((each for each in result.ledger if each.is_release_file), key=lambda each: natural_order(each.file))
    rows = (Row(_tone(each), (_state(each), each.file, each.reason)) for each in files)
    return Table("Release files", ("state", "file", "why"), tuple(rows))


def binaries_table(entries: Iterable[LedgerEntry]) -> Table:
    ordered = sorted(entries, key=lambda each: (each.is_peer, -_STATES.index(each.state), each.file))
    rows = (Row(_tone(each), (_state(each), each.distribution, each.file, each.reason)) for each in ordered)
    return Table("Native binaries", ("state", "package", "file", "why"), tuple(rows))


def counts_table(result: Result) -> Table:
    groups = grouped((each for _, entries in ledgers(result) for each in entries), lambda each: each.is_peer)
    rows = (Row(None, ("peers" if peer else "tested packages", counts(groups[peer]))) for peer in sorted(groups))
    cells = f", summed over {len(ledgers(result))} cells" if len(ledgers(result)) > 1 else ""
    return Table(f"Native binaries{cells}", ("of", "state"), tuple(rows))


def counts(entries: Iterable[LedgerEntry]) -> str:
    return ", ".join(f"{number} {state}" for state, number in Counter(map(_state, _most_tested_first(entries))).items())


def unloaded_modules_table(result: Result) -> Table:
    entries = (each for _, found in ledgers(result) for each in found)
    unloaded = (each for each in entries if each.module and not each.is_peer and not each.was_loaded)
    rows = []
    for alike in grouped(unloaded, lambda each: (each.distribution, _state(each), each.reason)).values():
        first, names = alike[0], list(dict.fromkeys(each.module or "" for each in alike))
        names = names if len(names) <= _ALIKE_NAMED else [f"{len(names)} modules of {first.distribution}"]
        rows += [Row(_tone(first), (_state(first), name, first.reason)) for name in names]
    if more := rows[_MODULES_NAMED:]:
        rest = Row(None, ("...", count(len(more), "more module"), "--json and the HTML report list them all"))
        rows = [*rows[:_MODULES_NAMED], rest]
    is_run = any(each.was_loaded for _, found in ledgers(result) for each in found)
    return Table("Modules that were never loaded", ("state", "module", "why"), tuple(rows) if is_run else ())


def _most_tested_first(entries: Iterable[LedgerEntry]) -> list[LedgerEntry]:
    return sorted(entries, key=lambda each: _STATES.index(each.state))


def _state(entry: LedgerEntry) -> str:
    words = {State.SCANNED: "scanned only", State.LEFT_OUT: "left out"}.get(entry.state, str(entry.state))
    return f"{words} (excused)" if entry.excused else words


def _tone(entry: LedgerEntry) -> Tone:
    if entry.was_loaded:
        return Tone.UNSURE if entry.is_release_file and entry.reason else Tone.GOOD  # as when it failed
    return Tone.QUIET if entry.excused or entry.is_peer or entry.state is State.SCANNED else Tone.UNSURE
