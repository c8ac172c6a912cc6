"""The GitHub Actions job matrix: one job for each build."""

from collections.abc import Sequence

from coimport.model.plans import Cell
from coimport.model.targets import Build, Toolchain
from coimport.plan.cells import by_build
from coimport.plan.runners import ANY_RUNNER, has_runner, runner_for


def job_matrix(cells: Sequence[Cell]) -> dict[str, list[dict[str, str]]]:
    return {"include": [_job(build, its_cells) for build, its_cells in by_build(cells).items()]}


def _job(build: Build, cells: Sequence[Cell]) -> dict[str, str]:
    pythons = [cell.python for cell in cells if has_runner(cell.target) or not cell.discovered]
    only_scans = bool(cells[0].wheels) and not pythons
    runner = ANY_RUNNER if only_scans else runner_for(build.target)
    return {
        "build": build.id,
        "os": runner or ANY_RUNNER,
        "platform": build.target.platform,
        "arch": build.target.arch,
        "toolchain": build.toolchain,
        # cibuildwheel is not used with Clang on Linux, which its images lack, or with zig.
        "builder": "cibuildwheel" if build.is_release or build.toolchain is Toolchain.MINGW else "host",
        "pythons": "\n".join(dict.fromkeys(pythons)),  # as setup-python takes several
        "python-arch": "x86" if build.target.arch == "x86" and pythons else "",
        "emulator": "" if runner else "qemu",
    }
