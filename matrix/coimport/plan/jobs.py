"""The jobs of a GitHub Actions workflow: one for each build, or for wheels that exist, one for each kind of runner."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from fnmatch import fnmatchcase

from coimport.errors import IncompleteError
from coimport.model.config import Config
from coimport.model.plans import Cell
from coimport.model.targets import Platform, Toolchain
from coimport.plan.cells import by_build, matches, minor_of
from coimport.plan.runners import ANY_RUNNER, has_runner, runner_for
from coimport.support.words import some

_MOST_CELLS = 24
_MOST_CELLS_WITH_TESTS = 8  # each runs the project's tests three times


@dataclass
class Job:
    name: str  # `run --cell` takes it
    runner: str | None  # None if its wheel is built under an emulator
    cells: list[Cell]


def jobs_for(cells: Sequence[Cell], config: Config) -> list[Job]:
    """Put each cell in exactly one job."""
    if not any(cell.wheels for cell in cells):
        return [Job(build.id, runner_for(build.target), its_cells) for build, its_cells in by_build(cells).items()]
    kinds: dict[str, list[Cell]] = {}
    scanned = []
    for cell in cells:
        if has_runner(cell.target):
            kinds.setdefault(_kind_of_runner(cell), []).append(cell)
        else:
            scanned.append(cell)
    jobs = []
    for kind, its_cells in sorted(kinds.items()):
        jobs += _split(kind, its_cells, _MOST_CELLS_WITH_TESTS if config.test_command else _MOST_CELLS)
    if scanned:
        _job_that_scans(jobs).cells.extend(scanned)
    return jobs


def select(cells: Sequence[Cell], globs: Sequence[str], config: Config) -> tuple[Cell, ...]:
    """Take the cells that match a glob, or whose job does. A glob that matches nothing is an error."""
    jobs = jobs_for(cells, config)
    chosen: set[str] = set()
    for glob in globs:
        found = [cell for cell in cells if matches(cell, [glob])]
        if not found:  # so that `*win*` never takes the scans that a Windows job happens to do
            found = [cell for job in jobs if fnmatchcase(job.name, glob) for cell in job.cells]
        if not found:
            listed = some((cell.id for cell in cells), 20)
            raise IncompleteError(f"no cell matches {glob!r}", f"The cells are {listed}.")
        chosen.update(cell.id for cell in found)
    return tuple(cell for cell in cells if cell.id in chosen)


def job_matrix(cells: Sequence[Cell], config: Config) -> dict[str, list[dict[str, str]]]:
    return {"include": [_entry(job) for job in jobs_for(cells, config)]}


def _kind_of_runner(cell: Cell) -> str:
    """32-bit Python runs on the runner for 64-bit Windows."""
    arch = "x86_64" if cell.target.arch == "x86" else cell.target.arch
    return f"{cell.target.platform}-{arch}"


def _split(kind: str, cells: list[Cell], most: int) -> list[Job]:
    """Make jobs of even length. Each takes neighbouring Pythons, so that it sets up few."""
    cells = sorted(cells, key=lambda cell: (minor_of(cell.python), cell.python))
    runner = runner_for(cells[0].target)
    parts = math.ceil(len(cells) / most)
    if parts == 1:
        return [Job(kind, runner, cells)]
    jobs = []
    for part in range(parts):
        start, end = len(cells) * part // parts, len(cells) * (part + 1) // parts
        jobs.append(Job(f"{kind}-part{part + 1}", runner, cells[start:end]))
    return jobs


def _job_that_scans(jobs: list[Job]) -> Job:
    """Choose a job that exists anyway, and add one only if none will do."""
    for job in sorted(jobs, key=lambda job: job.runner != ANY_RUNNER):
        # Windows on Arm would try to run the wheels for Pythons that it does not have.
        if (job.cells[0].target.platform, job.cells[0].target.arch) != (Platform.WINDOWS, "arm64"):
            return job
    jobs.append(Job("scans", ANY_RUNNER, []))
    return jobs[-1]


def _entry(job: Job) -> dict[str, str]:
    build = job.cells[0].build
    to_run = [cell for cell in job.cells if has_runner(cell.target) or not cell.discovered]
    return {
        "build": job.name,
        "os": job.runner or ANY_RUNNER,
        "platform": build.target.platform,
        "arch": build.target.arch,
        "toolchain": build.toolchain,
        # cibuildwheel is not used with Clang on Linux, which its images lack, or with zig.
        "builder": "cibuildwheel" if build.is_release or build.toolchain is Toolchain.MINGW else "host",
        "pythons": "\n".join(dict.fromkeys(cell.python for cell in to_run)),  # as setup-python takes several
        "python-arch": "x86" if any(cell.target.arch == "x86" for cell in to_run) else "",
        "emulator": "" if job.runner else "qemu",
    }
