"""The GitHub Actions job matrix: one job for each build."""

from collections.abc import Sequence

from coimport.model.plans import Cell
from coimport.model.targets import Platform, Toolchain
from coimport.plan.cells import by_build

_RUNNERS = {
    (Platform.LINUX, "x86_64"): "ubuntu-latest",
    (Platform.LINUX, "aarch64"): "ubuntu-24.04-arm",
    (Platform.WINDOWS, "x86_64"): "windows-latest",
    (Platform.WINDOWS, "arm64"): "windows-11-arm",
    (Platform.MACOS, "x86_64"): "macos-15-intel",
    (Platform.MACOS, "arm64"): "macos-latest",
}


def job_matrix(cells: Sequence[Cell]) -> dict[str, list[dict[str, str]]]:
    return {
        "include": [
            {
                "build": build.id,
                "os": _RUNNERS[build.target.platform, build.target.arch],
                "platform": build.target.platform,
                "arch": build.target.arch,
                "toolchain": build.toolchain,
                # cibuildwheel is not used with Clang on Linux, which its images lack, or with zig.
                "builder": "cibuildwheel" if build.is_release or build.toolchain is Toolchain.MINGW else "host",
                "pythons": "\n".join(cell.python for cell in its_cells),  # as setup-python takes several
            }
            for build, its_cells in by_build(cells).items()
        ]
    }
