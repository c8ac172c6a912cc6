"""What became of each release file and native binary, as tables."""

from collections import Counter
from collections.abc import Iterable, Sequence

from coimport.model.ledger import LedgerEntry, State
from coimport.model.results import Result
from coimport.report.rows import Row, Table, grouped
from coimport.report.tones import Tone
from coimport.report.wording.cells import natural_order
from coimport.support.words import count

_MODULES_NAMED = 15
_ALIKE_NAMED = 5
_STATES = list(State)  # the most tested first


def ledgers(result: Result) -> list[tuple[str, Sequence[LedgerEntry]]]:
    """List the native binaries of each cell, or else those of the result itself, under an empty name."""
    whole = [(cell.cell, cell.ledger) for cell in result.cells] or [("", result.ledger)]
    found: list[tuple[str, Sequence[LedgerEntry]]] = []
    for name, entries in whole:
        if binaries := binaries_in(entries):
            found.append((name, binaries))
    return found


def binaries_in(entries: Iterable[LedgerEntry]) -> list[LedgerEntry]:
    return [entry for entry in entries if not entry.is_release_file]


def release_files(result: Result) -> list[LedgerEntry]:
    return [entry for entry in result.ledger if entry.is_release_file]


def _all_binaries(result: Result) -> list[LedgerEntry]:
    binaries: list[LedgerEntry] = []
    for _, entries in ledgers(result):
        binaries += entries
    return binaries


def release_files_table(result: Result) -> Table:
    rows = []
    for entry in sorted(release_files(result), key=lambda entry: natural_order(entry.file)):
        rows.append(Row(_tone(entry), (_state(entry), entry.file, entry.reason)))
    return Table("Release files", ("state", "file", "why"), tuple(rows), lists_files=True)


def binaries_table(entries: Iterable[LedgerEntry]) -> Table:
    rows = []
    for entry in sorted(entries, key=lambda entry: (entry.is_peer, -_STATES.index(entry.state), entry.file)):
        rows.append(Row(_tone(entry), (_state(entry), entry.distribution, entry.file, entry.reason)))
    return Table("Native binaries", ("state", "package", "file", "why"), tuple(rows), lists_files=True)


def counts_table(result: Result) -> Table:
    by_side = grouped(_all_binaries(result), lambda entry: entry.is_peer)
    rows = []
    for is_peer, side in ((False, "tested packages"), (True, "peers")):
        if is_peer in by_side:
            rows.append(Row(None, (side, counts(by_side[is_peer]))))
    title = "Native binaries"
    if (cells := len(ledgers(result))) > 1:
        title += f", summed over {cells} cells"
    return Table(title, ("of", "state"), tuple(rows))


def counts(entries: Iterable[LedgerEntry]) -> str:
    """Count the entries in each state, like "3 imported, 1 scanned only"."""
    ordered = sorted(entries, key=lambda entry: _STATES.index(entry.state))
    return ", ".join(f"{number} {state}" for state, number in Counter(map(_state, ordered)).items())


def unloaded_modules_table(result: Result) -> Table:
    binaries = _all_binaries(result)
    rows = []
    if any(entry.was_loaded for entry in binaries):  # where nothing ran, the list would say nothing
        rows = _unloaded_rows(binaries)
    if more := rows[_MODULES_NAMED:]:
        rest = Row(None, ("...", count(len(more), "more module"), "--json and the HTML report list them all"))
        rows = [*rows[:_MODULES_NAMED], rest]
    return Table("Modules that were never loaded", ("state", "module", "why"), tuple(rows))


def _unloaded_rows(binaries: Sequence[LedgerEntry]) -> list[Row]:
    unloaded = [entry for entry in binaries if entry.module and not entry.is_peer and not entry.was_loaded]
    rows = []
    for alike in grouped(unloaded, lambda entry: (entry.distribution, _state(entry), entry.reason)).values():
        first = alike[0]
        names = list(dict.fromkeys(entry.module or "" for entry in alike))
        if len(names) > _ALIKE_NAMED:
            names = [f"{len(names)} modules of {first.distribution}"]
        for name in names:
            rows.append(Row(_tone(first), (_state(first), name, first.reason)))
    return rows


def _state(entry: LedgerEntry) -> str:
    words = {State.SCANNED: "scanned only", State.LEFT_OUT: "left out"}.get(entry.state, str(entry.state))
    return f"{words} (excused)" if entry.excused else words


def _tone(entry: LedgerEntry) -> Tone:
    if entry.was_loaded and entry.is_release_file and entry.reason:  # as when it failed
        return Tone.UNSURE
    if entry.was_loaded:
        return Tone.GOOD
    if entry.excused or entry.is_peer or entry.state is State.SCANNED:
        return Tone.QUIET
    return Tone.UNSURE
