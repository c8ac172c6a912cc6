"""The gate's decision, as a pure function of what was read."""

from collections.abc import Iterator, Mapping, Sequence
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
from coimport.gate.controls import builtin_objections, control_objections
from coimport.gate.folder import WHEELS, Folder
from coimport.gate.ledger import ledger_objections
from coimport.gate.objections import Objection, findings_and_gaps, inconsistent, wrong
from coimport.gate.origin import origin_objections
from coimport.gate.policy import isolation_objections, policy_objections, publishing_objections
from coimport.gate.promise import promise_objections
from coimport.gate.publishing import UNPUBLISHABLE
from coimport.gate.waivers import apply_waivers, unused_waivers, without_waiver
from coimport.model.config import Config, Project
from coimport.model.findings import Finding, Gap, Severity, Verdict, ranked, verdict_of
from coimport.model.plans import Cell, Plan
from coimport.model.results import Evidence, Source
from coimport.model.targets import Depth
from coimport.plan.absences import judge_absences
from coimport.plan.cells import config_in, subject_paths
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
    root: Path = Path()  # of the project


@dataclass(frozen=True)
class Decision:
    cells: tuple[Evidence, ...]  # each with the gate's objections and verdict
    lacking: tuple[Cell, ...]
    objections: tuple[Objection, ...]  # those about no one cell's evidence


def judge(folder: Folder, release: Release) -> Decision:
    """Object to each cell's evidence, and then to the folder as a whole."""
    judged, lacking = [], []
    stored: list[tuple[Evidence, Cell]] = []
    for cell in release.plan.cells:
        copies = {path: evidence for path, evidence in folder.evidence.items() if evidence.cell == cell.id}
        if not copies:
            lacking.append(cell)
            continue
        judged.append(_judge_cell(cell, copies, folder, release))
        for evidence in copies.values():
            stored.append((evidence, cell))

    waivers = release.config.waivers
    objections: list[Objection] = [_stale(reason) for reason in release.stale]
    objections += _unplaced_evidence(folder, release, lacking)
    objections += unreadable_files(release.plan, [evidence.cell for evidence in judged])
    objections += stray_objections(folder.files, stored, lacking)
    objections += publishing_objections(folder, release.publishable, waivers)
    if not lacking:  # a waiver may be meant for one of those
        findings = list(folder.refusals.values())
        for evidence in judged:
            findings += evidence.findings
        objections += unused_waivers(findings, waivers)
    return Decision(tuple(judged), tuple(lacking), tuple(objections))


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


def _judge_cell(cell: Cell, copies: Mapping[str, Evidence], folder: Folder, release: Release) -> Evidence:
    """Return the cell's evidence with the gate's objections, so that a report's grid shows what the gate decided."""
    objections: list[Objection] = []
    first, *others = copies.values()
    if any((other.verdict, other.wheels) != (first.verdict, first.wheels) for other in others):
        listed = ", ".join(f"{path} ({evidence.verdict})" for path, evidence in copies.items())
        objections.append(inconsistent(f"The cell's evidence is duplicated with another result: {listed}."))
    for evidence in copies.values():
        objections += _objections(evidence, cell, folder, release)
    errors, lacks = findings_and_gaps(objections)
    findings = ranked(dict.fromkeys(errors))
    gaps = tuple(dict.fromkeys(replace(gap, cell=cell.id) for gap in lacks))
    return replace(first, findings=findings, incomplete=gaps, verdict=verdict_of(findings, gaps))


def _objections(evidence: Evidence, cell: Cell, folder: Folder, release: Release) -> Iterator[Objection]:
    yield from origin_objections(evidence, plan_digest(release.plan), release.source, release.edited)
    yield from consistency_objections(evidence, cell)
    findings = _findings_under(release.config, evidence)
    yield from findings
    yield from isolation_objections(evidence, release.config.isolation)
    yield from evidence.incomplete
    if verdict_of(evidence.findings, evidence.incomplete) is Verdict.PASS:
        yield from _objections_to_a_pass(evidence, cell, folder, release)
    elif verdict_of(findings, evidence.incomplete) is Verdict.PASS:
        yield Gap("the cell failed before its waiver was added, so its wheel was held back", "Run the cell again.")


def _findings_under(config: Config, evidence: Evidence) -> tuple[Finding, ...]:
    """Weigh a cell's findings again. Only the config's waivers and policy count, whatever the evidence says."""
    findings = []
    for finding in map(without_waiver, evidence.findings):
        if finding.rule == UNPUBLISHABLE:  # the gate reads the wheels itself
            continue
        if finding.rule == "default-id" and config.policy.require_isolation:
            finding = replace(finding, severity=Severity.ERROR)
        findings.append(finding)
    return apply_waivers(findings, config.waivers)


def _objections_to_a_pass(evidence: Evidence, cell: Cell, folder: Folder, release: Release) -> Iterator[Objection]:
    """Check that a cell which says that it passed tested all that it had to, and on these very files."""
    config = config_in(cell, release.config)
    _, lack_of_peers = judge_absences(cell)
    yield from lack_of_peers
    if evidence.roster is None:
        yield Gap("the evidence is from an earlier coimport, which tested less", "Run the cell again.")
        return
    yield from ledger_objections(evidence, cell, config)
    yield from sdist_objections(evidence)
    if evidence.depth.has_run:
        yield from promise_objections(evidence, evidence.roster, cell, config)
        yield from builtin_objections(evidence.controls, cell.target, without_recorder=evidence.without_recorder)
    if evidence.depth is not Depth.SCANNED and not cell.variant_of:
        yield from control_objections(evidence.controls, cell, config.controls)
    subjects = subject_paths(cell, Project(release.root, None, config))
    yield from file_objections(evidence, cell, {**_held_back(folder), **folder.files}, len(subjects))
    yield from planned_file_objections(evidence, cell, release.plan)
    if cell.build.is_release:
        yield from policy_objections(evidence, cell, config.policy, sets_depth=release.sets_depth)


def _held_back(folder: Folder) -> dict[str, str]:
    """List the wheels that a cell keeps out of wheels/. They are not lost, and that cell blocks the release."""
    hashes = {}
    for evidence in folder.evidence.values():
        if evidence.verdict is not Verdict.PASS:
            for wheel in evidence.wheels:
                hashes[f"{WHEELS}/{wheel.file}"] = wheel.sha256
    return hashes
