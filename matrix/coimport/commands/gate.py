"""A run's folder to a release decision. Rebuilds and resolves nothing."""

from collections.abc import Iterable
from dataclasses import replace
from pathlib import Path

from coimport.commands.report import merge_cells
from coimport.config.load import no_config
from coimport.errors import UnreadableError, UsageError
from coimport.gate.folder import read_folder
from coimport.gate.judgement import Decision, Release, judge
from coimport.model.config import Project
from coimport.model.findings import Finding, Gap
from coimport.model.plans import Plan
from coimport.model.results import NotRun, Result
from coimport.plan.files import read_saved, run_command
from coimport.plan.remarks import builds_left_out, plan_notes
from coimport.plan.source import source_of, uncommitted_files
from coimport.plan.staleness import stale_reasons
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
    source = source_of(project, plan, directory)
    edited = uncommitted_files(project.root, [directory]) if source.dirty else []
    stale, sets_depth = tuple(stale_reasons(plan, project)), "policy.depth" in project.given
    release = Release(project.config, plan, source, stale, tuple(edited), publishable, sets_depth, directory)
    decision = judge(read_folder(directory), release)
    decision = replace(decision, objections=(*decision.objections, *builds_left_out(plan, project)))
    result = as_result(decision, release, plan_notes(plan, project))
    command = shell_line(["coimport", "gate", str(directory), *(["--publishable"] if publishable else [])])
    findings = (
        replace(finding, reproduce=command)
        if not finding.reproduce or finding.rule == "unpublishable-wheel"
        else finding
        for finding in result.findings
    )
    return replace(result, findings=tuple(findings))


def as_result(decision: Decision, release: Release, notes: Iterable[str] = ()) -> Result:
    return merge_cells(
        "gate",
        decision.cells,
        [NotRun(cell.id, run_command(release.plan, release.folder, cell.id)) for cell in decision.lacking],
        findings=[each for each in decision.objections if isinstance(each, Finding)],
        incomplete=[each for each in decision.objections if isinstance(each, Gap)],
        plan=release.plan,
        notes=notes,
    )
