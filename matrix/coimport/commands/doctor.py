"""`coimport doctor`: what this machine can run, and what the rest needs."""

from dataclasses import dataclass

from coimport.commands.matrix.runnable import is_scanned_only, obstacle_for, what_it_takes
from coimport.install.interpreters import cannot_run, target_for
from coimport.model.config import Project
from coimport.model.plans import Cell
from coimport.model.targets import TOOLCHAINS_FOR, Build, Platform, Target, host_target
from coimport.plan.cells import plan_cells


@dataclass(frozen=True)
class Ability:
    what: str
    ready: bool
    detail: str


def examine(project: Project, builder: str) -> list[Ability]:
    """Without a config, it looks at each usual toolchain on the running Python."""
    targets = [target_for(platform, None) for platform in Platform]
    usual = [Build(target, toolchain) for target in targets for toolchain in TOOLCHAINS_FOR[target.platform]]
    cells = (
        plan_cells(project)
        if project.file
        else [Cell(build.id, build, build.target.python + build.target.abi_flags) for build in usual]
    )
    return [*(_cell(cell, builder) for cell in cells), *map(_checking, targets)]


def _cell(cell: Cell, builder: str) -> Ability:
    if obstacle := obstacle_for(cell, builder):
        return Ability(cell.id, False, what_it_takes(obstacle))
    return Ability(cell.id, True, "built and scanned only" if is_scanned_only(cell) else _how(cell.target))


def _checking(target: Target) -> Ability:
    obstacle = cannot_run(target)
    return Ability(
        f"check --platform {target.platform}", not obstacle, what_it_takes(obstacle) if obstacle else _how(target)
    )


def _how(target: Target) -> str:
    return "runs natively" if target.platform is host_target().platform else "runs under Wine"
