"""Runs cells in turn, and saves each one's evidence and wheels as soon as it is done."""

from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

from coimport.model.findings import Gap, Verdict
from coimport.model.plans import Cell, Plan
from coimport.model.results import Evidence
from coimport.plan.cells import by_build
from coimport.release.cell import run_cell
from coimport.release.earlier_runs import EarlierRuns
from coimport.release.out_folder import OutFolder
from coimport.release.runnable import obstacle_for
from coimport.release.setting import Setting
from coimport.release.variants import Wheels


def provide_wheels(cells: Sequence[Cell], plan: Plan, setting: Setting, folder: Path) -> Wheels:
    """Build, or take from `folder`, the wheels of the cells that can run here."""
    builder = setting.project.config.builder
    runnable = [cell for cell in cells if not obstacle_for(cell, builder)]
    return Wheels(runnable, setting.project, builder, plan, folder)


def run_cells(
    cells: Sequence[Cell], plan: Plan, wheels: Wheels, setting: Setting, blank: Evidence, out: OutFolder
) -> list[Evidence]:
    """`blank` holds what binds each cell's evidence to this run."""
    earlier_runs = EarlierRuns(out.path, plan, setting.project)
    results = []
    for its_cells in by_build(cells).values():
        passed: dict[str, Path] = {}
        for cell in its_cells:
            evidence = run_once(cell, wheels, setting, blank)
            evidence = earlier_runs.add(cell, evidence)
            if evidence.verdict is Verdict.PASS:
                passed.update({subject.wheel.name: subject.wheel for subject in wheels.subjects(cell)})
            out.save(evidence)
            results.append(evidence)
        out.release(plan, its_cells[0], passed)
    return results


def run_once(cell: Cell, wheels: Wheels, setting: Setting, blank: Evidence) -> Evidence:
    blank = replace(blank, cell=cell.id, peers=cell.peers)
    if obstacle := obstacle_for(cell, setting.project.config.builder):
        return replace(blank, incomplete=(Gap.of(obstacle),))
    return run_cell(cell, wheels, setting, blank)
