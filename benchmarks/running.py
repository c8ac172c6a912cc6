"""The targets for `coimport run`."""

import json
import shutil
import sys
import sysconfig
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any

from tests.helpers.wheels import make_wheel

from benchmarks.bare import BareScenarios
from benchmarks.measure import Row, coimport, medians, ratio_row, run
from coimport.model.targets import host_target
from coimport.support.parallel import parallel_map

PEERS = ("onnxruntime", "tensorrt-lean")
EXERCISE = "import one\nassert one.add(1, 2) == 3\n"
PROJECT = {
    "pyproject.toml": """
[build-system]
requires = ["scikit-build-core>=0.11", "pybind11>=3.0,<3.1"]
build-backend = "scikit_build_core.build"
[project]
name = "one"
version = "1.0"
""",
    "CMakeLists.txt": """
cmake_minimum_required(VERSION 3.19...4.0)
project(one CXX)
find_package(Python REQUIRED COMPONENTS Interpreter Development.Module)
find_package(pybind11 CONFIG REQUIRED)
pybind11_add_module(one one.cpp)
install(TARGETS one DESTINATION .)
""",
    "one.cpp": """
#include <pybind11/pybind11.h>
PYBIND11_MODULE(one, m) { m.def("add", [](int a, int b) { return a + b; }); }
""",
    "exercise.py": EXERCISE,
}
MODULE = """
#include <Python.h>
static PyModuleDef definition = {PyModuleDef_HEAD_INIT, "NAME"};
PyMODINIT_FUNC PyInit_NAME(void) { return PyModuleDef_Init(&definition); }
"""
RELEASE_0_2 = "17a1841"
REPOSITORY = Path(__file__).parents[1]
NO_CCACHE = {"CCACHE_DISABLE": "1"}  # so that both sides compile every time


def one_module(scratch: Path) -> Iterator[Row]:
    project, wheel, cell = _built_once(scratch)

    def pip_wheel() -> None:
        run(sys.executable, "-m", "pip", "wheel", "--no-deps", "--wheel-dir", scratch / "pip", project, env=NO_CCACHE)

    bare = BareScenarios([str(wheel), *PEERS], cell["scenarios"], scratch, {"one": EXERCISE})
    whole, plain = medians(lambda: _run_cell(project), lambda: (pip_wheel(), bare()), rounds=3)
    yield ratio_row("`run` on a one-module pybind11 project", whole, f"`pip wheel`, and then {bare}", plain, 1.1)


def one_wheel(scratch: Path) -> Iterator[Row]:
    project, wheel, _ = _built_once(scratch)
    cell = _run_cell(project, "--wheels", wheel.parent)
    bare = BareScenarios([str(wheel), *PEERS], cell["scenarios"], scratch, {"one": EXERCISE})

    run("git", "archive", "--output", scratch / "old.tar", RELEASE_0_2, "matrix", "buildcfg", cwd=REPOSITORY)
    run("tar", "--extract", "--file", "old.tar", cwd=scratch)
    old_code = {
        "PYTHONPATH": f"{scratch / 'matrix'}:{scratch / 'buildcfg'}",
        "COIMPORT_CACHE": str(scratch / "old-cache"),
        "ORT_DISABLE_TELEMETRY": "1",
    }

    def run_0_2() -> None:
        coimport("run", "--wheels", wheel.parent, "--config", project, "--out", scratch / "old-out", env=old_code)

    whole, plain, old = medians(lambda: _run_cell(project, "--wheels", wheel.parent), bare, run_0_2, rounds=3)
    yield ratio_row("`run --wheels` on a one-module wheel", whole, str(bare), plain, 1)
    yield ratio_row("The same", whole, "coimport 0.2", old, 4)


def _built_once(scratch: Path) -> tuple[Path, Path, Any]:
    """Run the one-module project. Give its folder, its wheel in a folder of its own, and the cell's evidence."""
    project = _project(scratch / "project", PEERS, PROJECT, 'exercises = { one = "exercise.py" }')
    cell = _run_cell(project)
    house = shutil.copytree(scratch / "out" / "wheels", scratch / "house")
    return project, next(house.glob("*.whl")), cell


def _run_cell(project: Path, *arguments: str | Path) -> Any:
    return coimport("run", *arguments, "--config", project, "--out", project.parent / "out", env=NO_CCACHE)["cells"][0]


def many_modules(scratch: Path) -> Iterator[Row]:
    """Plain C modules that their package does not import, beside ONNX Runtime."""

    def compiled(name: str) -> Path:
        source, module = scratch / f"{name}.c", scratch / f"{name}{sysconfig.get_config_var('EXT_SUFFIX')}"
        source.write_text(MODULE.replace("NAME", name))
        run("cc", "-shared", "-fPIC", f"-I{sysconfig.get_path('include')}", source, "-o", module)
        return module

    modules = parallel_map(compiled, [f"m{number}" for number in range(300)])
    config, python = _project(scratch / "config", PEERS[:1], {}), f"cp{host_target().python.replace('.', '')}"
    for size in (30, 300):
        files = {"many/__init__.py": "", **{f"many/{module.name}": module for module in modules[:size]}}
        make_wheel(scratch / str(size), "many", files, tag=f"{python}-{python}-linux_{host_target().arch}")

    def run_on(size: int) -> None:
        coimport("run", "--wheels", scratch / str(size), "--config", config, "--out", scratch / f"out{size}")

    large, small = medians(lambda: run_on(300), lambda: run_on(30), rounds=3)
    yield ratio_row("`run --wheels` on a wheel of 300 modules", large, "30 modules", small, 11)


def _project(folder: Path, peers: Sequence[str], files: dict[str, str], more: str = "") -> Path:
    here = host_target()
    config = f'pythons = ["{here.python}"]\nplatforms = ["{here.platform}"]\npeers = {json.dumps(peers)}\n{more}\n'
    folder.mkdir()
    for name, text in {**files, "coimport.toml": config}.items():
        (folder / name).write_text(text)
    return folder
