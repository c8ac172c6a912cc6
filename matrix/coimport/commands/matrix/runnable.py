"""Which cells this machine can run, and which of those a run takes."""

import importlib.util
from collections.abc import Mapping, Sequence

from coimport.build.building import missing_for
from coimport.errors import MissingToolError
from coimport.install.interpreters import cannot_run, find_interpreter, local_interpreter
from coimport.model.plans import Cell
from coimport.model.results import NotRun
from coimport.model.targets import Platform, Target, Toolchain, host_target
from coimport.plan.runners import has_runner


def is_scanned_only(cell: Cell) -> bool:
    """No runner could run its wheel either, or zig builds it for macOS on another system."""
    is_cross = cell.target.platform is Platform.MACOS and cell.build.toolchain is Toolchain.ZIG
    return (is_cross or (cell.discovered and not has_runner(cell.target))) and cannot_run(cell.target) is not None


def obstacle_for(cell: Cell, builder: str) -> MissingToolError | None:
    """Quick, and downloads nothing."""
    if not cell.wheels:
        if builder == "host" and (
            cell.build.target.arch == "universal2" or (cell.discovered and is_scanned_only(cell))
        ):
            return MissingToolError(f"only cibuildwheel can build {cell.build.wheel_id}", "Add --builder cibuildwheel.")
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
    """What can run here, and what the rest needs. Unless `every_python`, only one Python per platform is built."""
    obstacles = {cell: obstacle_for(cell, builder) or _lacking_python(cell) for cell in cells}
    runnable = [cell for cell in cells if obstacles[cell] is None]
    pythons = _easiest_pythons(runnable)
    chosen = [cell for cell in runnable if every_python or cell.wheels or cell.python == pythons[cell.target.platform]]
    return chosen, [NotRun(cell.id, what_it_takes(obstacles[cell])) for cell in cells if cell not in chosen]


def what_it_takes(obstacle: MissingToolError | None) -> str:
    return f"{obstacle.message}. {obstacle.hint}" if obstacle else "Add --all, or name it with --cell."


def _lacking_python(cell: Cell) -> MissingToolError | None:
    """A folder may hold a wheel for a Python so new that it cannot be downloaded here."""
    try:
        if cell.wheels and not is_scanned_only(cell):
            find_interpreter(cell.target.platform, cell.python, cell.target.arch, cell.target.libc)
    except MissingToolError as error:
        return error
    return None


def _easiest_pythons(cells: Sequence[Cell]) -> Mapping[Platform, str]:
    return {
        platform: min((cell for cell in cells if cell.target.platform is platform), key=_effort).python
        for platform in {cell.target.platform for cell in cells}
    }


def _must_be_fetched(target: Target) -> bool:
    return target.platform is host_target().platform and local_interpreter(target) is None


def _effort(cell: Cell) -> tuple[bool, bool, bool, bool]:
    lacks_a_peer, is_scanned = any(peer.absent and not peer.declared for peer in cell.peers), is_scanned_only(cell)
    return is_scanned, lacks_a_peer, cell.python != host_target().python, is_scanned or _must_be_fetched(cell.target)
