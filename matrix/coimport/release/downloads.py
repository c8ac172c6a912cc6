"""The folder from which a run takes wheels that it does not build."""

import contextlib
import tempfile
from collections.abc import Collection, Iterator, Sequence
from pathlib import Path

from coimport.model.plans import Cell, Plan
from coimport.plan.distributions import holds_module
from coimport.plan.published import download_planned


@contextlib.contextmanager
def folder_of_files(
    plan: Plan, cells: Sequence[Cell], given: Path | None, exercised: Collection[str]
) -> Iterator[Path]:
    """Give the folder of `--wheels`. For `--release`, download what `cells` need into one that does not last."""
    if given or not plan.overrides.releases:
        yield given or Path()
        return
    with tempfile.TemporaryDirectory(prefix="coimport-") as scratch:
        folder = Path(scratch)
        needed = {file.name for file in plan.files if file.is_sdist}
        for cell in cells:
            needed.update(cell.wheels)
        download_planned(plan, needed, folder)
        # Only the other wheels can tell a module of another platform from a misspelt one.
        if any(_lacks_a_module(cell, folder, exercised) for cell in cells):
            download_planned(plan, [file.name for file in plan.files], folder)
        yield folder


def _lacks_a_module(cell: Cell, folder: Path, modules: Collection[str]) -> bool:
    return any(not any(holds_module(folder / name, module) for name in cell.wheels) for module in modules)
