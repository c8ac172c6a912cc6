"""The gate's decision, as a pure function of what was read."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from pathlib import Path

from coimport.gate.consistency import consistency_objections
from coimport.gate.contents import (
    file_objections,
    planned_file_objections,
    sdist_objections,
    stray_objections,
    unreadable_files,
)
from coimport.gate.controls import control_objections
from coimport.gate.folder import WHEELS, Folder
from coimport.gate.ledger import ledger_objections
from coimport.gate.objections import Objection, inconsistent, wrong
from coimport.gate.origin import origin_objections
from coimport.gate.policy import isolation_objections, policy_objections, publishing_objections
from coimport.gate.waivers import apply_waivers, unused_waivers, without_waiver
from coimport.model.config import Config
from coimport.model.findings import Finding, Gap, Severity, Verdict, ranked, verdict_of
from coimport.model.plans import Cell, Plan
from coimport.model.results import Evidence, Source
from coimport.model.targets import Depth
from coimport.plan.absences import judge_absences
from coimport.plan.files import plan_digest, run_command
from coimport.support.words import some


@dataclass(frozen=True)
class Release:
    """What the evidence is held against."""

    config: Config
    plan: Plan
    source: Source
    stale: tuple[str, ...] = ()  # how the plan differs from the config
    edited: tuple[str, ...] = ()  # uncommitted files
    publishable: bool = False
    sets_depth: bool = False  # the config gives the policy's depth, and does not leave it at its default
    folder: Path = Path("coimport-out")


@dataclass(frozen=True)
class Decision:
    cells: tuple[Evidence, ...]  # each with the gate's objections and verdict
    lacking: tuple[Cell, ...]
    objections: tuple[Objection, ...]  # those about no one cell's evidence


def judge(folder: Folder, release: Release) -> Decision:
    planned, waivers = {cell.id: cell for cell in release.plan.cells}, release.config.waivers
    stored = [(found, planned[found.cell]) for found in folder.evidence.values() if found.cell in planned]
    lacking = tuple(cell for cell in planned.values() if all(found.cell != cell.id for found, _ in stored))
    cells = tuple(_judge_cell(cell, folder, release) for cell in planned.values() if cell not in lacking)
    findings = [*(finding for cell in cells for finding in cell.findings), *folder.refusals.values()]
    objections = (
        *map(_stale, release.stale),
        *_unplaced_evidence(folder, release, lacking),
        *unreadable_files(release.plan, [cell.cell for cell in cells]),
        *stray_objections(folder.files, stored, lacking),
        *publishing_objections(folder, release.publishable, waivers),
        *(() if lacking else unused_waivers(findings, waivers)),
    )
    return Decision(cells, lacking, objections)


def _stale(reason: str) -> Finding:
    return wrong("stale-plan", f"plan.json does not fit the config: {reason}.", "lock the plan and run again")


def _unplaced_evidence(folder: Folder, release: Release, lacking: Sequence[Cell]) -> Iterator[Objection]:
    for path, fault in folder.unreadable.items():
        yield Gap(f"{path} {fault}", "Copy it again from the run that made it, or run that cell again.")
    for path, found in folder.evidence.items():
        if all(cell.id != found.cell for cell in release.plan.cells):
            message = f"{path} is for {found.cell}, which is not in the plan."
            yield wrong("foreign-evidence", message, "run into an empty folder")
    if missing := [cell.id for cell in lacking if f"evidence/{cell.id}.json" not in folder.unreadable]:
        command = run_command(release.plan, release.folder, missing[0])
        hint = f"Run each on a machine that can, and copy its results here. For the first: {command}"
        yield Gap(f"no results for {some(missing)}", hint)


def _judge_cell(cell: Cell, folder: Folder, release: Release) -> Evidence:
    """The cell's evidence with the gate's objections added, so that a report's grid shows what the gate decided."""
    copies = {path: found for path, found in folder.evidence.items() if found.cell == cell.id}
    objections = [each for found in copies.values() for each in _objections(found, cell, folder, release)]
    first, *others = copies.values()
    if any((other.verdict, other.wheels) != (first.verdict, first.wheels) for other in others):
        listed = ", ".join(f"{path} ({found.verdict})" for path, found in copies.items())
        objections.insert(0, inconsistent(f"The cell's evidence is duplicated with another result: {listed}."))
    findings = ranked(dict.fromkeys(each for each in objections if isinstance(each, Finding)))
    gaps = tuple(dict.fromkeys(replace(each, cell=cell.id) for each in objections if isinstance(each, Gap)))
    return replace(first, findings=findings, incomplete=gaps, verdict=verdict_of(findings, gaps))


def _objections(evidence: Evidence, cell: Cell, folder: Folder, release: Release) -> Iterator[Objection]:
    config = release.config
    yield from origin_objections(evidence, plan_digest(release.plan), release.source, release.edited)
    yield from consistency_objections(evidence, cell, config.excused)
    # The gate reads the wheels itself, and only the config's waivers count, whatever the evidence says.
    own = (without_waiver(finding) for finding in evidence.findings if finding.rule != "unpublishable-wheel")
    strict = {"default-id"} if config.policy.require_isolation else set()
    own = (replace(each, severity=Severity.ERROR) if each.rule in strict else each for each in own)
    yield from (findings := apply_waivers(own, config.waivers))
    yield from isolation_objections(evidence, config.isolation)
    yield from evidence.incomplete
    if verdict_of(evidence.findings, evidence.incomplete) is not Verdict.PASS:
        if verdict_of(findings, evidence.incomplete) is Verdict.PASS:
            yield Gap("the cell failed before its waiver was added, so its wheel was held back", "Run the cell again.")
        return
    yield from judge_absences(cell)[1]
    if not evidence.predates_ledger or cell.discovered or cell.variant_of:
        yield from ledger_objections(evidence, config)
        yield from sdist_objections(evidence)
    if evidence.depth is not Depth.SCANNED and not cell.variant_of:
        yield from control_objections(evidence.controls, cell, config.controls)
    yield from file_objections(evidence, cell, {**_held_back(folder), **folder.files}, len(config.subjects))
    yield from planned_file_objections(evidence, cell, release.plan)
    if cell.build.is_release:
        yield from policy_objections(evidence, cell, config.policy, sets_depth=release.sets_depth)


def _held_back(folder: Folder) -> dict[str, str]:
    """A wheel that another cell keeps out of wheels/ is not lost. That cell blocks the release."""
    blocking = (found for found in folder.evidence.values() if found.verdict is not Verdict.PASS)
    return {f"{WHEELS}/{wheel.file}": wheel.sha256 for found in blocking for wheel in found.wheels}
