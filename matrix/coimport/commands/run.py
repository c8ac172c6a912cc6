"""`coimport run`: plan, build or fetch the wheels, test each cell, and save the evidence."""

from dataclasses import dataclass, field, replace
from pathlib import Path

from coimport.commands.plan import PlanOptions, follow_plan, make_plan
from coimport.engine.exercises import read_exercises
from coimport.engine.system import describe_system
from coimport.errors import UsageError
from coimport.gate.contents import unreadable_files
from coimport.gate.waivers import unused_waivers
from coimport.model.config import Isolation, Project, Scope
from coimport.model.findings import Finding, Verdict
from coimport.model.plans import Cell, Plan
from coimport.model.programs import Roster
from coimport.model.results import SCHEMA, Evidence, NotRun, Result
from coimport.model.targets import Depth
from coimport.plan.files import plan_digest
from coimport.plan.jobs import select
from coimport.plan.overrides import override_flags, with_overrides
from coimport.plan.remarks import builds_left_out, plan_notes
from coimport.plan.source import source_of
from coimport.plan.wanted import profiles_of
from coimport.release.breaking_release import explain_failure
from coimport.release.downloads import folder_of_files
from coimport.release.out_folder import OutFolder
from coimport.release.results import merge_cells
from coimport.release.runnable import choose_cells
from coimport.release.running import provide_wheels, run_cells, run_once
from coimport.release.setting import Setting
from coimport.support.files import file_sha256
from coimport.support.shell import shell_line


@dataclass(frozen=True)
class RunOptions:
    out: Path
    what: PlanOptions = field(default_factory=PlanOptions)
    cells: tuple[str, ...] = ()
    every_python: bool = False
    plan: Path | None = None
    builder: str | None = None
    isolate: bool = True
    artifacts: tuple[Path, ...] = ()


def run_matrix(project: Project, options: RunOptions) -> Result:
    _check(options)
    out = OutFolder(options.out)
    out.require_usable(options.what.wheels)

    if options.plan:
        plan = follow_plan(options.plan, project, options.what)
    else:
        plan = make_plan(project, options.what, lock=True)
    project = with_overrides(project, plan.overrides)
    setting = _setting(project, plan, options)
    cells, not_run = _choose(plan, setting, options)
    blank = _blank_evidence(project, plan, options)

    with folder_of_files(plan, cells, options.what.wheels, setting.exercises) as folder:
        out.begin(plan, blank.source, cells, [*options.artifacts, *_sdists_in(folder, plan)])
        wheels = provide_wheels(cells, plan, setting, folder)
        out.save_logs(wheels.logs())
        evidence = run_cells(cells, plan, wheels, setting, blank, out)
        advice = []
        if plan.overrides.releases:
            advice = explain_failure(evidence, plan, project, lambda cell: run_once(cell, wheels, setting, blank))

    result = _result(evidence, not_run, plan, project, options)
    result = replace(result, notes=(*result.notes, *advice))
    out.finish(result)
    return result


def _check(options: RunOptions) -> None:
    if not options.isolate and not options.what.builds:
        raise UsageError("--no-isolate does not apply to --wheels or --release, which build nothing", "Remove it.")
    for file in options.artifacts:
        if not file.is_file():
            raise UsageError(f"the artifact {file} is not a file", "Check the path.")


def _setting(project: Project, plan: Plan, options: RunOptions) -> Setting:
    config = project.config
    words = ["coimport", "run"]
    if options.builder:
        config = replace(config, builder=options.builder)
        words += ["--builder", options.builder]
    if options.what.wheels:
        words += ["--wheels", str(options.what.wheels)]
    words += override_flags(plan.overrides)
    if project.file and project.root.resolve() != Path.cwd().resolve():
        words += ["--config", str(project.file)]
    if not options.isolate:
        config = replace(config, isolation=Isolation(Scope.NONE))
        words.append("--no-isolate")
    exercises = read_exercises({module: project.root / path for module, path in config.exercises.items()})
    return Setting(replace(project, config=config), profiles_of(project), exercises, shell_line(words))


def _choose(plan: Plan, setting: Setting, options: RunOptions) -> tuple[list[Cell], list[NotRun]]:
    config = setting.project.config
    if not options.cells:
        return choose_cells(plan.cells, config.builder, every_python=options.every_python)
    cells = list(select(plan.cells, options.cells, config))
    command = setting.command
    if options.plan:
        command += " " + shell_line(["--plan", str(options.plan)])
    if options.out != Path("coimport-out"):
        command += " " + shell_line(["--out", str(options.out)])
    return cells, [NotRun(cell.id, f"{command} --cell {cell.id}") for cell in plan.cells if cell not in cells]


def _blank_evidence(project: Project, plan: Plan, options: RunOptions) -> Evidence:
    artifacts = {file.name: file_sha256(file) for file in options.artifacts}
    artifacts |= {file.name: file.sha256 for file in plan.files if file.is_sdist and not file.fault}
    return Evidence(
        SCHEMA, "", plan_digest(plan), source_of(project, plan, options.out), Verdict.INCOMPLETE, Depth.NONE,
        findings=(), incomplete=(), wheels=(), scenarios=(), controls=(), artifacts=artifacts,
        roster=Roster(), ran_on=describe_system(None), no_isolate=not options.isolate,
    )  # fmt: skip


def _sdists_in(folder: Path, plan: Plan) -> list[Path]:
    sdists = [folder / file.name for file in plan.files if file.is_sdist and not file.fault]
    return [path for path in sdists if path.is_file()]


def _result(cells: list[Evidence], not_run: list[NotRun], plan: Plan, project: Project, options: RunOptions) -> Result:
    findings: list[Finding] = []
    for evidence in cells:
        findings += evidence.findings
    unused = unused_waivers(findings, project.config.waivers)
    if not_run:  # a waiver may be meant for one of those
        unused = [replace(finding, message=f"{finding.message} Some cells did not run.") for finding in unused]
    notes = list(plan_notes(plan, project))
    if not options.isolate and project.config.isolation.scope is not Scope.NONE:
        notes.append("These wheels were built with --no-isolate, so `coimport gate` will block them.")
    return merge_cells(
        "run",
        cells,
        not_run,
        findings=[*unused, *builds_left_out(plan, project)],
        incomplete=unreadable_files(plan, [evidence.cell for evidence in cells]),
        plan=plan,
        notes=notes,
    )
