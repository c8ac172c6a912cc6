"""What became of each file of a release."""

from collections.abc import Iterator, Mapping, Sequence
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
    """List each file once. The binaries inside a wheel are in the ledgers of its cells."""
    planned: dict[str, Cell] = {}
    files: dict[str, LedgerEntry] = {}
    if plan:
        planned = {cell.id: cell for cell in plan.cells}
        files = {file.name: _untested(file) for file in plan.files}
    for evidence in cells:
        for name in evidence.artifacts:
            files.setdefault(name, _untested(ReleaseFile(name), _BOUND))
    files |= _best_entries(cells, planned)
    for name, ids in _cells_without_results(cells, not_run, planned).items():
        entry = files.get(name) or LedgerEntry("", name, State.LEFT_OUT, is_release_file=True)
        reason = f"no results for {some(ids, 1)}"
        files[name] = replace(entry, reason=f"{entry.reason}; {reason}" if entry.reason else reason)
    return tuple(files.values())


def _best_entries(cells: Sequence[Evidence], planned: Mapping[str, Cell]) -> dict[str, LedgerEntry]:
    """Map each wheel to its entry in the cell that tested it most."""
    best: dict[str, LedgerEntry] = {}
    for evidence in cells:
        cell = planned.get(evidence.cell)
        entries = evidence.ledger
        if cell and not entries:  # as 0.1 saved it
            entries = tuple(wheel_entries(evidence, cell))
        for entry in entries:
            if not entry.is_release_file:
                continue
            if cell and not cell.build.is_release:  # another toolchain's wheel has the same name as the released one
                entry = replace(entry, file=f"{wheel_folder(cell)}/{entry.file}")
            best[entry.file] = min(best.get(entry.file, entry), entry, key=_rank)
    return best


def _cells_without_results(
    cells: Sequence[Evidence], not_run: Sequence[NotRun], planned: Mapping[str, Cell]
) -> dict[str, list[str]]:
    """Map each wheel to the ids of its cells that never had it. One that was never built goes by its build's id."""
    lacking = [planned[skipped.cell] for skipped in not_run if skipped.cell in planned]
    built = {}
    for evidence in cells:
        cell = planned.get(evidence.cell)
        if cell and evidence.wheels:
            built[cell.build] = [wheel.file for wheel in evidence.wheels]
        elif cell:
            lacking.append(cell)
    ids: dict[str, list[str]] = {}
    for cell in lacking:
        if cell.build.is_release:
            for name in cell.wheels or built.get(cell.build) or [cell.build.id]:
                ids.setdefault(name, []).append(cell.id)
    return ids


def _rank(entry: LedgerEntry) -> tuple[int, bool]:
    """Put the most tested first, and then a cell where it failed before one with nothing to say."""
    return list(State).index(entry.state), not entry.reason


def _untested(file: ReleaseFile, reason: str = "") -> LedgerEntry:
    if not reason and file.is_sdist:
        reason = _BOUND
    elif not reason and not file.is_wheel:
        reason = "not a wheel or an sdist, so not part of the release"
    return LedgerEntry(file.distribution, file.name, State.LEFT_OUT, file.fault or reason, is_release_file=True)


def _state_of(wheel: WheelRecord, evidence: Evidence, cell: Cell) -> tuple[State, str]:
    stopped = evidence.incomplete[0].message if evidence.incomplete else ""
    if evidence.depth is Depth.NONE:
        return State.LEFT_OUT, stopped
    if evidence.depth is Depth.SCANNED:
        return State.SCANNED, stopped or why_scanned(cell)
    if not was_imported(wheel, evidence):
        is_loaded = any(entry.was_loaded and entry.distribution == wheel.distribution for entry in evidence.ledger)
        return State.LOADED if is_loaded else State.SCANNED, "no test imported it"
    remarks = []
    if evidence.verdict is Verdict.FAIL:
        remarks.append("it failed")
    elif evidence.verdict is Verdict.INCOMPLETE:
        remarks.append(stopped)
    if all(peer.absent for peer in cell.peers) and not cell.leaves_out:
        remarks.append("run alone, since no peer has a wheel for it")
    if cell.build.target.arch == "universal2":
        remarks.append("its x86_64 half was only scanned")
    return State.EXERCISED if wheel.exercised else State.IMPORTED, "; ".join(remarks)
