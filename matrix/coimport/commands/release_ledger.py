"""What became of each file of a release."""

from collections.abc import Iterator, Sequence
from dataclasses import replace

from coimport.gate.contents import wheel_folder
from coimport.gate.ledger import was_imported
from coimport.model.findings import Verdict
from coimport.model.ledger import LedgerEntry, State
from coimport.model.plans import Cell, Plan, ReleaseFile
from coimport.model.results import Evidence, NotRun, WheelRecord
from coimport.model.targets import Depth
from coimport.plan.runners import has_runner, no_runner_for
from coimport.support.words import some

_BOUND = "released as it is, checked by its SHA-256; not built or run"


def why_scanned(cell: Cell) -> str:
    if cell.discovered and not has_runner(cell.target):
        return f"coimport cannot run {no_runner_for(cell.target)} wheels on any GitHub runner"
    return f"this machine cannot run {cell.target.platform}"


def wheel_entries(evidence: Evidence, cell: Cell) -> Iterator[LedgerEntry]:
    for wheel in evidence.wheels:
        state, reason = _state_of(wheel, evidence, cell)
        yield LedgerEntry(wheel.distribution, wheel.file, state, reason, is_release_file=True)


def release_ledger(cells: Sequence[Evidence], not_run: Sequence[NotRun], plan: Plan | None) -> tuple[LedgerEntry, ...]:
    """Each file once. The binaries inside a wheel are in the ledgers of its cells."""
    planned = {cell.id: cell for cell in plan.cells} if plan else {}
    files = {file.name: _untested(file) for file in plan.files} if plan else {}
    tested: dict[str, list[LedgerEntry]] = {}
    for evidence in cells:
        cell = planned.get(evidence.cell)
        entries = evidence.ledger if evidence.ledger is not None else wheel_entries(evidence, cell) if cell else ()
        for entry in entries:
            if entry.is_release_file:  # another toolchain's wheel has the same name as the released one
                name = f"{wheel_folder(cell)}/{entry.file}" if cell and not cell.build.is_release else entry.file
                tested.setdefault(name, []).append(replace(entry, file=name))
        for name in evidence.artifacts:
            files.setdefault(name, _untested(ReleaseFile(name), _BOUND))
    files |= {name: min(entries, key=_rank) for name, entries in tested.items()}
    _add_missing(files, cells, [planned[each.cell] for each in not_run if each.cell in planned], planned)
    return tuple(files.values())


def _add_missing(
    files: dict[str, LedgerEntry], cells: Sequence[Evidence], not_run: Sequence[Cell], planned: dict[str, Cell]
) -> None:
    """A wheel that was never built goes by its build's id."""
    built = {planned[each.cell].build: each.wheels for each in cells if each.cell in planned and each.wheels}
    empty = [planned[each.cell] for each in cells if each.cell in planned and not each.wheels]
    waiting: dict[str, list[str]] = {}
    for cell in (each for each in (*not_run, *empty) if each.build.is_release):
        for name in cell.wheels or [wheel.file for wheel in built.get(cell.build, ())] or [cell.build.id]:
            waiting.setdefault(name, []).append(cell.id)
    for name, ids in waiting.items():
        entry = files.get(name) or LedgerEntry("", name, State.LEFT_OUT, is_release_file=True)
        files[name] = replace(entry, reason="; ".join(filter(None, [entry.reason, f"no results for {some(ids, 1)}"])))


def _rank(entry: LedgerEntry) -> tuple[int, bool]:
    """A cell where it failed speaks before one with nothing to say."""
    return list(State).index(entry.state), not entry.reason


def _untested(file: ReleaseFile, reason: str = "") -> LedgerEntry:
    usual = _BOUND if file.is_sdist else "" if file.is_wheel else "not a wheel or an sdist, so not part of the release"
    return LedgerEntry(
        file.distribution, file.name, State.LEFT_OUT, file.fault or reason or usual, is_release_file=True
    )


def _state_of(wheel: WheelRecord, evidence: Evidence, cell: Cell) -> tuple[State, str]:
    stopped = evidence.incomplete[0].message if evidence.incomplete else ""
    if evidence.depth is Depth.NONE:
        return State.LEFT_OUT, stopped
    if evidence.depth is Depth.SCANNED:
        return State.SCANNED, stopped or why_scanned(cell)
    if not was_imported(wheel, evidence):
        is_loaded = any(each.was_loaded and each.distribution == wheel.distribution for each in evidence.ledger or ())
        return State.LOADED if is_loaded else State.SCANNED, "no test imported it"
    remarks = [
        (evidence.verdict is not Verdict.PASS, "it failed" if evidence.verdict is Verdict.FAIL else stopped),
        (all(peer.absent for peer in cell.peers), "run alone, since no peer has a wheel for it"),
        (cell.build.target.arch == "universal2", "its x86_64 half was only scanned"),
    ]
    return State.EXERCISED if wheel.exercised else State.IMPORTED, "; ".join(text for true, text in remarks if true)
