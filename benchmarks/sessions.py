"""The targets for the main job and for start-up."""

from collections.abc import Iterator
from pathlib import Path

from benchmarks.measure import Row, medians, program, ratio_row, run, seconds


def second_matrix(scratch: Path) -> Iterator[Row]:
    """In a clone of the last commit, with every cache empty."""
    clone, caches = scratch / "clone", {"XDG_CACHE_HOME": str(scratch / "cache")}
    run("git", "clone", Path(__file__).resolve().parents[1], clone)
    first, second = (seconds(lambda: run(program("nox"), "-s", "matrix", env=caches, cwd=clone)) for _ in range(2))
    yield ratio_row("A second `nox -s matrix`", second, "the first", first, 0.25)


def start_up(scratch: Path) -> Iterator[Row]:
    own, nox = medians(lambda: run(program("coimport"), "--help"), lambda: run(program("nox"), "--help"), rounds=21)
    yield ratio_row("`coimport --help`", own, "`nox --help`", nox, 1)
