"""The targets for `coimport scan`."""

import subprocess
import sys
import zipfile
from collections.abc import Iterator
from pathlib import Path

from benchmarks.measure import Row, medians, program, ratio_row, run, seconds

INFLATE = """
import sys, zipfile
with zipfile.ZipFile(sys.argv[1]) as wheel:
    for name in wheel.namelist():
        if ".so" in name:
            wheel.read(name)
"""
PEAK_MEMORY = """
import resource, subprocess, sys
subprocess.run(sys.argv[1:], check=True, capture_output=True)
print(resource.getrusage(resource.RUSAGE_CHILDREN).ru_maxrss // 1024)
"""


def download(requirement: str, folder: Path) -> Path:
    run(sys.executable, "-m", "pip", "download", "--no-deps", "--only-binary=:all:", "--dest", folder, requirement)
    return next(folder.glob("*.whl"))


def first_scan(scratch: Path) -> Iterator[Row]:
    wheel = download("scipy==1.17.1", scratch)
    scan, inflate = medians(
        lambda: run(program("coimport"), "scan", wheel),  # a wheel's facts are never cached
        lambda: run(sys.executable, "-c", INFLATE, wheel),
    )
    work = "First `scan` of scipy 1.17.1"
    yield ratio_row(work, scan, "a bare zlib inflate", inflate, 2)
    yield ratio_row(
        work, scan, "`auditwheel show`", seconds(lambda: run(program("auditwheel"), "show", wheel, ok=1)), 0.2
    )
    audit = seconds(lambda: run(program("abi3audit"), "--assume-minimum-abi3", "3.11", wheel, ok=1))
    yield ratio_row(work, scan, "`abi3audit`", audit, 0.2)


def large_library(scratch: Path) -> Iterator[Row]:
    wheel = download("nvidia-cublas-cu12==12.8.4.1", scratch)
    with zipfile.ZipFile(wheel) as archive:
        largest = max(member.file_size for member in archive.infolist()) / 1e6
    command = [sys.executable, "-c", PEAK_MEMORY, program("coimport"), "scan", str(wheel)]
    peak = int(subprocess.run(command, check=True, capture_output=True).stdout)
    yield Row(f"`scan` of cuBLAS, with a {largest:.0f} MB library", f"{peak} MiB", "", "", "under 200 MiB", peak < 200)


def many_wheels(scratch: Path) -> Iterator[Row]:
    """Copies of one real wheel under new names, so that the two sets differ in nothing but size."""
    original = download("contourpy==1.3.3", scratch)
    for count in (20, 200):
        (scratch / str(count)).mkdir()
        for number in range(count):
            name = f"copy{number}"
            with (
                zipfile.ZipFile(original) as source,
                zipfile.ZipFile(
                    scratch / str(count) / original.name.replace("contourpy", name), "w", zipfile.ZIP_DEFLATED
                ) as copy,
            ):
                for member in source.namelist():
                    data = source.read(member)
                    copy.writestr(
                        member.replace("contourpy", name, 1),
                        data.replace(b"contourpy", name.encode()) if "dist-info" in member else data,
                    )
    large, small = medians(
        lambda: run(program("coimport"), "scan", scratch / "200"),
        lambda: run(program("coimport"), "scan", scratch / "20"),
        rounds=3,
    )
    yield ratio_row("`scan` of 200 wheels", large, "20 wheels", small, 12)
