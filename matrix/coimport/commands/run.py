"""`coimport run`: plan, build, test each cell, and save the evidence."""

from dataclasses import dataclass, replace
from pathlib import Path

from coimport.commands.matrix.cell import run_cell
from coimport.commands.matrix.out_folder import OutFolder
from coimport.commands.matrix.runnable import choose_cells, obstacle_for
from coimport.commands.matrix.setting import Setting
from coimport.commands.matrix.variants import Wheels, subjects_of
from coimport.commands.plan import lock_plan
from coimport.commands.report import merge_cells
from coimport.engine.modules import read_exercises
from coimport.errors import UsageError
from coimport.gate.waivers import unused_waivers
from coimport.model.config import Isolation, Project, Scope
from coimport.model.findings import Gap, Verdict
from coimport.model.plans import Cell, Plan
from coimport.model.results import SCHEMA, Evidence, NotRun, Result
from coimport.model.targets import Depth
from coimport.peers.profiles import load_profiles
from coimport.plan.cells import by_build, select
from coimport.plan.files import plan_digest, read_plan
from coimport.plan.source import identify_source
from coimport.support.files import file_sha256
from coimport.support.shell import shell_line


@dataclass(frozen=True)
class RunOptions:
    out: Path
    cells: tuple[str, ...] = ()
    every_python: bool = False
    plan: Path | None = None
    builder: str | None = None
    isolate: bool = True
    artifacts: tuple[Path, ...] = ()


def run_matrix(project: Project, options: RunOptions) -> Result:
    builder = options.builder or project.config.builder
    setting, artifacts = _setting(project, options), _hashes(options.artifacts)
    out = OutFolder(options.out)
    out.path.mkdir(parents=True, exist_ok=True)
    plan = read_plan(options.plan, project) if options.plan else lock_plan(project)
    cells, not_run = _choose(plan, builder, options)
    source = identify_source(project.root, [options.out])
    out.begin(plan, source, cells)
    out.add_artifacts(options.artifacts)

    obstacles = {cell: obstacle_for(cell, builder) for cell in cells}
    wheels = Wheels([cell for cell in cells if not obstacles[cell]], setting.project, builder)
    results = []
    for build, members in by_build(cells).items():
        for cell in members:
            blank = Evidence(
                SCHEMA, cell.id, plan_digest(plan), source, Verdict.INCOMPLETE, Depth.NONE,
                findings=(), incomplete=(), wheels=(), scenarios=(), controls=(), peers=cell.peers, artifacts=artifacts,
            )  # fmt: skip
            if obstacle := obstacles[cell]:
                results.append(replace(blank, incomplete=(Gap.of(obstacle),)))
            else:
                results.append(run_cell(cell, wheels, setting, blank))
            out.save(results[-1])
        if results[-1].verdict is Verdict.PASS:
            built = [wheels[variant].wheel for variant in subjects_of(members[0], setting.project)]
            out.release(by_build(plan.cells)[build], built)

    # In a partial run, a waiver may be meant for a cell that did not run.
    unused = unused_waivers((finding for each in results for finding in each.findings), project.config.waivers)
    if not_run:
        unused = [replace(each, message=f"{each.message} Some cells did not run.") for each in unused]
    result = merge_cells("run", results, not_run, findings=unused)
    out.finish(result)
    return result


def _setting(project: Project, options: RunOptions) -> Setting:
    config = project.config
    words = ["coimport", "run", *(["--builder", options.builder] if options.builder else [])]
    if project.file and project.root.resolve() != Path.cwd().resolve():
        words += ["--config", str(project.file)]
    if not options.isolate:
        project = replace(project, config=replace(config, isolation=Isolation(Scope.NONE)))
        words.append("--no-isolate")
    profiles = load_profiles([project.root / path for path in config.profiles])
    exercises = read_exercises({module: project.root / path for module, path in config.exercises.items()})
    return Setting(project, profiles, exercises, shell_line(words))


def _hashes(files: tuple[Path, ...]) -> dict[str, str]:
    for file in files:
        if not file.is_file():
            raise UsageError(f"the artifact {file} is not a file", "Check the path.")
    return {file.name: file_sha256(file) for file in files}


def _choose(plan: Plan, builder: str, options: RunOptions) -> tuple[list[Cell], list[NotRun]]:
    if not options.cells:
        return choose_cells(plan.cells, builder, every_python=options.every_python)
    cells = list(select(plan.cells, options.cells))
    return cells, [NotRun(cell.id, "not named by --cell") for cell in plan.cells if cell not in cells]
