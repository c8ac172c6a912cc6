"""`coimport run`: plan, build or read the wheels, test each cell, and save the evidence."""

from dataclasses import dataclass, replace
from pathlib import Path

from coimport.commands.matrix.cell import run_cell
from coimport.commands.matrix.out_folder import OutFolder
from coimport.commands.matrix.runnable import choose_cells, obstacle_for
from coimport.commands.matrix.setting import Setting
from coimport.commands.matrix.variants import Wheels
from coimport.commands.plan import lock_plan
from coimport.commands.report import merge_cells
from coimport.engine.modules import read_exercises
from coimport.engine.system import describe_system
from coimport.errors import UsageError
from coimport.gate.contents import unreadable_files
from coimport.gate.waivers import unused_waivers
from coimport.model.config import Isolation, Project, Scope
from coimport.model.findings import Gap, Verdict
from coimport.model.plans import Cell, Plan
from coimport.model.results import SCHEMA, Evidence, NotRun, Result
from coimport.model.targets import Depth
from coimport.plan.cells import by_build, select
from coimport.plan.files import plan_digest, read_plan
from coimport.plan.remarks import builds_left_out, plan_notes
from coimport.plan.source import source_of
from coimport.plan.staleness import changed_files
from coimport.plan.wanted import profiles_of
from coimport.plan.wheelhouse import read_wheelhouse
from coimport.support.files import file_sha256
from coimport.support.shell import shell_line
from coimport.support.words import some


@dataclass(frozen=True)
class RunOptions:
    out: Path
    cells: tuple[str, ...] = ()
    every_python: bool = False
    plan: Path | None = None
    builder: str | None = None
    isolate: bool = True
    artifacts: tuple[Path, ...] = ()
    wheels: Path | None = None  # a folder of files that were built elsewhere


def run_matrix(project: Project, options: RunOptions) -> Result:
    builder, folder = options.builder or project.config.builder, options.wheels or Path()
    setting, hashes = _setting(project, options), _hashes(options.artifacts)
    out = OutFolder(options.out)
    out.prepare(options.wheels)
    plan = _plan(project, options)
    cells, not_run = _choose(plan, builder, options, setting.command)
    source = source_of(project, plan, options.out)
    sdists = {file.name: file.sha256 for file in plan.files if file.is_sdist and not file.fault}
    out.begin(plan, source, cells, [*options.artifacts, *(folder / n for n in sdists if (folder / n).is_file())])

    obstacles = {cell: obstacle_for(cell, builder) for cell in cells}
    wheels = Wheels([cell for cell in cells if not obstacles[cell]], setting.project, builder, plan, folder)
    out.save_logs(wheels.logs())
    blank = Evidence(
        SCHEMA, "", plan_digest(plan), source, Verdict.INCOMPLETE, Depth.NONE,
        findings=(), incomplete=(), wheels=(), scenarios=(), controls=(), artifacts=hashes | sdists,
        ledger=(), ran_on=describe_system(None), no_isolate=not options.isolate,
    )  # fmt: skip
    results = []
    for members in by_build(cells).values():
        passed: dict[str, Path] = {}
        for cell in members:
            evidence = replace(blank, cell=cell.id, peers=cell.peers)
            if obstacle := obstacles[cell]:
                evidence = replace(evidence, incomplete=(Gap.of(obstacle),))
            else:
                evidence = run_cell(cell, wheels, setting, evidence)
            if evidence.verdict is Verdict.PASS:
                passed |= {each.wheel.name: each.wheel for each in wheels.subjects(cell)}
            out.save(evidence)
            results.append(evidence)
        out.release(plan, members[0], passed)

    result = _result(results, not_run, plan, project, options)
    out.finish(result)
    return result


def _result(cells: list[Evidence], not_run: list[NotRun], plan: Plan, project: Project, options: RunOptions) -> Result:
    # In a partial run, a waiver may be meant for a cell that did not run.
    unused = unused_waivers((finding for each in cells for finding in each.findings), project.config.waivers)
    if not_run:
        unused = [replace(each, message=f"{each.message} Some cells did not run.") for each in unused]
    notes = list(plan_notes(plan, project))
    if not options.isolate and project.config.isolation.scope is not Scope.NONE:
        notes.append("These wheels were built with --no-isolate, so `coimport gate` will block them.")
    return merge_cells(
        "run",
        cells,
        not_run,
        findings=[*unused, *builds_left_out(plan, project)],
        incomplete=unreadable_files(plan, [each.cell for each in cells]),
        plan=plan,
        notes=notes,
    )


def _plan(project: Project, options: RunOptions) -> Plan:
    files = read_wheelhouse(options.wheels) if options.wheels else ()
    if not options.plan:
        return lock_plan(project, files)
    plan = read_plan(options.plan, project)
    if plan.files and not files:
        raise UsageError(f"the plan {options.plan} is for wheels that were built elsewhere", "Add --wheels DIR.")
    if changed := changed_files(plan, files):
        message = f"{options.wheels} has files that are new or have changed since {options.plan} was locked"
        again = shell_line(["coimport", "plan", "--wheels", str(options.wheels), "--lock", str(options.plan)])
        raise UsageError(f"{message}: {some(changed)}", f"Lock it again: {again}")
    return plan


def _setting(project: Project, options: RunOptions) -> Setting:
    config = project.config
    words = ["coimport", "run", *(["--builder", options.builder] if options.builder else [])]
    if options.wheels:
        words += ["--wheels", str(options.wheels)]
    if project.file and project.root.resolve() != Path.cwd().resolve():
        words += ["--config", str(project.file)]
    if not options.isolate:
        if options.wheels:
            raise UsageError("--no-isolate does not apply to --wheels, which builds nothing", "Remove it.")
        project = replace(project, config=replace(config, isolation=Isolation(Scope.NONE)))
        words.append("--no-isolate")
    exercises = read_exercises({module: project.root / path for module, path in config.exercises.items()})
    return Setting(project, profiles_of(project), exercises, shell_line(words))


def _hashes(files: tuple[Path, ...]) -> dict[str, str]:
    for file in files:
        if not file.is_file():
            raise UsageError(f"the artifact {file} is not a file", "Check the path.")
    return {file.name: file_sha256(file) for file in files}


def _choose(plan: Plan, builder: str, options: RunOptions, command: str) -> tuple[list[Cell], list[NotRun]]:
    if not options.cells:
        return choose_cells(plan.cells, builder, every_python=options.every_python)
    cells = list(select(plan.cells, options.cells))
    command += " " + shell_line(["--plan", str(options.plan)]) if options.plan else ""
    command += " " + shell_line(["--out", str(options.out)]) if options.out != Path("coimport-out") else ""
    return cells, [NotRun(cell.id, f"{command} --cell {cell.id}") for cell in plan.cells if cell not in cells]
