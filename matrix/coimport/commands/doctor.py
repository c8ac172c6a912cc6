"""`coimport doctor`: what this machine can run, and what the rest needs."""

from collections.abc import Sequence
from dataclasses import dataclass

from coimport.errors import IncompleteError
from coimport.hosts.foreign_python import can_emulate
from coimport.install.interpreters import cannot_run, find_interpreter, local_interpreter, target_for
from coimport.model.builtin_controls import builtin_controls
from coimport.model.config import Project
from coimport.model.plans import Cell
from coimport.model.targets import TOOLCHAINS_FOR, Build, Platform, Target
from coimport.plan.cells import plan_cells
from coimport.release.builtin_controls import run_builtin_controls
from coimport.release.runnable import is_scanned_only, obstacle_for, what_it_takes


@dataclass(frozen=True)
class Ability:
    what: str
    ready: bool
    detail: str
    is_blind: bool = False  # it runs here, and misses a fault that it must see


def abilities_of(project: Project, builder: str) -> list[Ability]:
    """Look at the config's cells, or without a config at each usual toolchain on the running Python."""
    targets = [target_for(platform, None) for platform in Platform]
    cells = plan_cells(project) if project.file else _usual_cells(targets)
    abilities = [_cell(cell, builder) for cell in cells]
    abilities += [_checking(target) for target in targets]
    for target in dict.fromkeys([*targets, *(cell.target for cell in cells)]):
        if _is_worth_controlling(target, targets):
            abilities += _controls(target)
    return abilities


def _usual_cells(targets: Sequence[Target]) -> list[Cell]:
    cells = []
    for target in targets:
        for toolchain in TOOLCHAINS_FOR[target.platform]:
            build = Build(target, toolchain)
            cells.append(Cell(build.id, build, target.python + target.abi_flags))
    return cells


def _cell(cell: Cell, builder: str) -> Ability:
    if obstacle := obstacle_for(cell, builder):
        return Ability(cell.id, False, what_it_takes(obstacle))
    return Ability(cell.id, True, "built and scanned only" if is_scanned_only(cell) else _how(cell.target))


def _checking(target: Target) -> Ability:
    what = f"check --platform {target.platform}"
    if obstacle := cannot_run(target):
        return Ability(what, False, what_it_takes(obstacle))
    return Ability(what, True, _how(target))


def _how(target: Target) -> str:
    return "runs under Wine" if can_emulate(target) else "runs natively"


def _is_worth_controlling(target: Target, usual: Sequence[Target]) -> bool:
    """Takes each Python that is here already. Wine's is fetched for one version only."""
    if cannot_run(target):
        return False
    return target in usual if can_emulate(target) else local_interpreter(target) is not None


def _controls(target: Target) -> list[Ability]:
    what = f"controls, {target}"
    try:
        interpreter = find_interpreter(target.platform, target.python + target.abi_flags, target.arch, target.libc)
        records, gaps = run_builtin_controls(interpreter)
    except IncompleteError as error:
        return [Ability(what, False, f"{error.message}. {error.hint}")]
    if gaps:
        return [Ability(what, False, gap.message, is_blind=True) for gap in gaps]
    seen = {record.name for record in records}
    faults = [control.fault for control in builtin_controls(target) if control.name in seen]
    return [Ability(what, True, f"sees {', '.join(faults)}")]
