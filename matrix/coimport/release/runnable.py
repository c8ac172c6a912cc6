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
    """Say whether it cannot run here and need not: no runner could either, or zig builds it for macOS."""
    is_cross = cell.target.platform is Platform.MACOS and cell.build.toolchain is Toolchain.ZIG
    has_no_runner = cell.discovered and not has_runner(cell.target)
    return (is_cross or has_no_runner) and cannot_run(cell.target) is not None


def obstacle_for(cell: Cell, builder: str) -> MissingToolError | None:
    """Find what this machine lacks for a cell. It is quick, and downloads nothing."""
    if not cell.wheels:
        needs_cibuildwheel = cell.build.target.arch == "universal2" or (cell.discovered and is_scanned_only(cell))
        if builder == "host" and needs_cibuildwheel:
            return MissingToolError(f"only cibuildwheel can build {cell.build.wheel_id}", "Add --builder cibuildwheel.")
        if obstacle := missing_for(cell.build, builder):
            return obstacle
    if is_scanned_only(cell):
        return None
    if obstacle := cannot_run(cell.target):
        return obstacle
    if cell.unlocked:
        return MissingToolError(cell.unlocked, f"Run `uv python install {cell.python}`, and plan again.")
    if _must_be_fetched(cell.target) and not importlib.util.find_spec("rattler"):
        return MissingToolError(f"Python {cell.python} is not on this machine", f"Run: uv python install {cell.python}")
    return None


def choose_cells(cells: Sequence[Cell], builder: str, *, every_python: bool) -> tuple[list[Cell], list[NotRun]]:
    """Return what can run here, and what the rest needs. Unless `every_python`, one Python per platform is built."""
    obstacles = {cell: obstacle_for(cell, builder) or _lacking_python(cell) for cell in cells}
    pythons = _easiest_pythons([cell for cell in cells if obstacles[cell] is None])
    chosen, not_run = [], []
    for cell in cells:
        if obstacles[cell] is None:
            is_chosen = every_python or bool(cell.wheels) or cell.python == pythons[cell.target.platform]
        else:  # with --all, a wheel for this machine that lacks only its Python is incomplete, and not left out
            is_chosen = every_python and bool(cell.wheels) and _is_for_this_machine(cell)
        if is_chosen:
            chosen.append(cell)
        else:
            not_run.append(NotRun(cell.id, what_it_takes(obstacles[cell])))
    return chosen, not_run


def what_it_takes(obstacle: MissingToolError | None) -> str:
    return f"{obstacle.message}. {obstacle.hint}" if obstacle else "Add --all, or name it with --cell."


def _is_for_this_machine(cell: Cell) -> bool:
    return cell.target.platform is host_target().platform and cannot_run(cell.target) is None


def _lacking_python(cell: Cell) -> MissingToolError | None:
    """A folder may hold a wheel for a Python so new that it cannot be downloaded here."""
    try:
        if cell.wheels and not is_scanned_only(cell):
            find_interpreter(cell.target.platform, cell.python, cell.target.arch, cell.target.libc)
    except MissingToolError as error:
        return error
    return None


def _easiest_pythons(cells: Sequence[Cell]) -> Mapping[Platform, str]:
    pythons: dict[Platform, str] = {}
    for cell in sorted(cells, key=_effort):
        pythons.setdefault(cell.target.platform, cell.python)
    return pythons


def _must_be_fetched(target: Target) -> bool:
    return target.platform is host_target().platform and local_interpreter(target) is None


def _effort(cell: Cell) -> tuple[bool, bool, bool, bool]:
    """Rank a cell by its drawbacks, the worst first."""
    is_scanned = is_scanned_only(cell)
    lacks_a_peer = any(peer.absent and not peer.declared for peer in cell.peers)
    return is_scanned, lacks_a_peer, cell.python != host_target().python, is_scanned or _must_be_fetched(cell.target)
