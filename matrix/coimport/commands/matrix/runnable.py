"""Which cells this machine can run, and which of those a run takes."""

import importlib.util
from collections.abc import Sequence

from coimport.build.needs import missing_for
from coimport.errors import MissingToolError
from coimport.install.interpreters import cannot_run, local_interpreter
from coimport.model.plans import Cell
from coimport.model.results import NotRun
from coimport.model.targets import Platform, Target, Toolchain, host_target


def is_scanned_only(cell: Cell) -> bool:
    """zig builds for macOS anywhere, and only a Mac can run the result."""
    is_cross = cell.target.platform is Platform.MACOS and cannot_run(cell.target) is not None
    return is_cross and cell.build.toolchain is Toolchain.ZIG


def obstacle_for(cell: Cell, builder: str) -> MissingToolError | None:
    if obstacle := missing_for(cell.build, builder):
        return obstacle
    if is_scanned_only(cell):
        return None
    if obstacle := cannot_run(cell.target):
        return obstacle
    if _must_be_fetched(cell.target) and not importlib.util.find_spec("rattler"):
        return MissingToolError(f"Python {cell.python} is not on this machine", f"Run: uv python install {cell.python}")
    return None


def choose_cells(cells: Sequence[Cell], builder: str, *, every_python: bool) -> tuple[list[Cell], list[NotRun]]:
    """What can run here, on one Python per platform unless `every_python`, and what the rest needs."""
    obstacles = {cell: obstacle_for(cell, builder) for cell in cells}
    runnable = [cell for cell in cells if obstacles[cell] is None]
    pythons = {
        platform: min((cell for cell in runnable if cell.target.platform is platform), key=_effort).python
        for platform in {cell.target.platform for cell in runnable}
    }
    chosen = [cell for cell in runnable if every_python or cell.python == pythons[cell.target.platform]]
    return chosen, [NotRun(cell.id, needs(obstacles[cell])) for cell in cells if cell not in chosen]


def needs(obstacle: MissingToolError | None) -> str:
    return f"{obstacle.message}. {obstacle.hint}" if obstacle else "--all, or --cell"


def _must_be_fetched(target: Target) -> bool:
    return target.platform is host_target().platform and local_interpreter(target) is None


def _effort(cell: Cell) -> tuple[bool, bool, bool]:
    lacks_a_peer = any(peer.absent and not peer.declared for peer in cell.peers)
    return lacks_a_peer, cell.python != host_target().python, _must_be_fetched(cell.target)
