"""`coimport gate`: decide from a run's folder whether to release. It rebuilds and resolves nothing."""

from collections.abc import Iterable
from dataclasses import replace
from pathlib import Path

from coimport.config.load import no_config
from coimport.errors import UnreadableError, UsageError
from coimport.gate.folder import read_folder
from coimport.gate.judgement import Decision, Release, judge
from coimport.gate.objections import findings_and_gaps
from coimport.gate.publishing import UNPUBLISHABLE
from coimport.model.config import Project
from coimport.model.findings import Gap
from coimport.model.plans import Plan
from coimport.model.results import NotRun, Result
from coimport.plan.files import read_saved, run_command
from coimport.plan.overrides import as_gated
from coimport.plan.remarks import builds_left_out, plan_notes
from coimport.plan.source import source_of, uncommitted_files
from coimport.plan.staleness import stale_reasons
from coimport.release.results import merge_cells
from coimport.support.shell import shell_line


def run_gate(directory: Path, project: Project, *, publishable: bool = False) -> Result:
    if not directory.is_dir():
        raise UsageError(f"{directory} is not a folder", "Name the folder that `coimport run --out` wrote.")
    try:
        plan = read_saved(Plan, directory / "plan.json")
    except UnreadableError as error:
        gap = Gap(f"{directory / 'plan.json'} {error.message}", "Name a folder that `coimport run --out` wrote.")
        return Result("gate", incomplete=(gap,))
    if not project.file and not plan.files:
        raise no_config(project.root)
    project = as_gated(project, plan)
    source = source_of(project, plan, directory)
    edited = uncommitted_files(project.root, [directory]) if source.dirty else []
    release = Release(
        project.config,
        plan,
        source,
        stale=tuple(stale_reasons(plan, project)),
        edited=tuple(edited),
        publishable=publishable,
        sets_depth="policy.depth" in project.given,
        folder=directory,
        root=project.root,
    )
    decision = judge(read_folder(directory), release)
    decision = replace(decision, objections=(*decision.objections, *builds_left_out(plan, project)))
    return _with_command(as_result(decision, release, plan_notes(plan, project)), release)


def as_result(decision: Decision, release: Release, notes: Iterable[str] = ()) -> Result:
    findings, gaps = findings_and_gaps(decision.objections)
    not_run = [NotRun(cell.id, run_command(release.plan, release.folder, cell.id)) for cell in decision.lacking]
    return merge_cells(
        "gate", decision.cells, not_run, findings=findings, incomplete=gaps, plan=release.plan, notes=notes
    )


def _with_command(result: Result, release: Release) -> Result:
    """Give this very command as the way to reproduce what the gate itself found."""
    words = ["coimport", "gate", str(release.folder)]
    if release.publishable:
        words.append("--publishable")
    findings = []
    for finding in result.findings:
        if not finding.reproduce or finding.rule == UNPUBLISHABLE:
            finding = replace(finding, reproduce=shell_line(words))
        findings.append(finding)
    return replace(result, findings=tuple(findings))
