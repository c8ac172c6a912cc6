"""Makes one result out of saved evidence."""

import dataclasses
from collections.abc import Iterable, Sequence
from pathlib import Path
from typing import TypeVar

from coimport.errors import UnreadableError, UsageError
from coimport.gate.contents import unreadable_files
from coimport.model.findings import Finding, Gap, Verdict, ranked, verdict_of
from coimport.model.libraries import file_name
from coimport.model.plans import Plan
from coimport.model.results import Evidence, NotRun, Result, WheelRecord
from coimport.model.targets import Depth
from coimport.plan.files import plan_digest, read_saved, run_command
from coimport.release.ledger import release_ledger

T = TypeVar("T")

_WHAT_TO_GIVE = "Give the --out folder of `coimport run`, or a file that --json wrote."


def merge_cells(
    command: str,
    cells: Sequence[Evidence],
    not_run: Sequence[NotRun] = (),
    *,
    findings: Iterable[Finding] = (),
    incomplete: Iterable[Gap] = (),
    plan: Plan | None = None,
    notes: Iterable[str] = (),
) -> Result:
    """Join the cells' evidence to the `findings` and gaps of the whole run. The depth is the least of any cell."""
    gaps = list(incomplete)
    wheels: list[WheelRecord] = []
    for cell in cells:
        gaps += _gaps_of(cell)
        wheels += cell.wheels
    if not cells and not gaps:
        gaps.append(Gap("no cell was run", "`coimport doctor` says what each cell needs."))
    return Result(
        command,
        findings=ranked([*findings, *_folded(cells)]),
        incomplete=tuple(dict.fromkeys(gaps)),
        depth=min((cell.depth for cell in cells), key=list(Depth).index, default=Depth.NONE),
        gpu=any(cell.gpu for cell in cells),
        partial=bool(not_run),
        cells=tuple(cells),
        not_run=tuple(not_run),
        wheels=tuple(dict.fromkeys(wheels)),
        ledger=release_ledger(cells, not_run, plan),
        ran_on=next((cell.ran_on for cell in cells if cell.ran_on), None),
        notes=tuple(notes),
    )


def _gaps_of(cell: Evidence) -> list[Gap]:
    gaps = [dataclasses.replace(gap, cell=cell.cell) for gap in cell.incomplete]
    if cell.verdict is not Verdict.PASS and verdict_of(cell.findings, gaps) is Verdict.PASS:
        gaps.append(Gap(f"the evidence says {cell.verdict} and gives no reason", "Run the cell again.", cell=cell.cell))
    return gaps


def _folded(cells: Sequence[Evidence]) -> list[Finding]:
    """Make one finding of a cause that several cells show. Two findings of one cell are always two causes."""
    folded: dict[tuple[object, int], Finding] = {}
    for cell in cells:
        causes = []
        for finding in cell.findings:
            cause = _cause(finding, cell.cell)
            causes.append(cause)
            key = (cause, causes.count(cause))
            first = folded.setdefault(key, dataclasses.replace(finding, cells=()))
            folded[key] = dataclasses.replace(first, cells=(*first.cells, cell.cell))
    return list(folded.values())


def _cause(finding: Finding, cell: str) -> object:
    """Return what is the same in every cell. A file's suffix and a message's details are not."""
    files = frozenset((culprit.distribution, file_name(culprit.file).partition(".")[0]) for culprit in finding.culprits)
    what = files if finding.phase and files else (files, finding.message.replace(cell, ""))
    return finding.rule, finding.severity, finding.waived, finding.phase, what


def load_result(path: Path) -> Result:
    """Read a run's folder, a --json file, or one cell's evidence file."""
    if path.is_dir():
        return _load_folder(path)
    document = _read(dict, path)
    if "cell" in document:
        return merge_cells("run", [_read(Evidence, path)])
    result = _read(Result, path)
    if document.get("verdict") != result.verdict:
        raise UsageError(f"{path} is damaged: its verdict does not follow from its findings", _WHAT_TO_GIVE)
    return result


def _load_folder(folder: Path) -> Result:
    plan = _read(Plan, folder / "plan.json")
    files = {path.stem: path for path in sorted((folder / "evidence").glob("*.json"))}
    digest, cells, not_run, gaps = plan_digest(plan), [], [], []
    for cell in plan.cells:
        if (path := files.pop(cell.id, None)) is None:
            not_run.append(NotRun(cell.id, run_command(plan, folder, cell.id)))
            continue
        evidence = _read(Evidence, path)
        cells.append(evidence)
        if (evidence.cell, evidence.plan_digest) != (cell.id, digest):
            gaps.append(Gap(f"{path} is from another plan or cell", "Run the cell again with --plan.", cell=cell.id))
    gaps += [Gap(f"{path} belongs to no cell of the plan", "Remove it.") for path in files.values()]
    gaps += unreadable_files(plan, [cell.cell for cell in cells])
    return merge_cells("run", cells, not_run, incomplete=gaps, plan=plan)


def _read(kind: type[T], path: Path) -> T:
    try:
        return read_saved(kind, path)
    except UnreadableError as error:
        raise UsageError(f"{path} {error.message}", _WHAT_TO_GIVE) from error
