"""The target for start-up."""

from collections.abc import Iterator
from pathlib import Path

from benchmarks.measure import Row, medians, program, ratio_row, run


def start_up(scratch: Path) -> Iterator[Row]:
    own, nox = medians(lambda: run(program("coimport"), "--help"), lambda: run(program("nox"), "--help"), rounds=21)
    yield ratio_row("`coimport --help`", own, "`nox --help`", nox, 1)
