"""The `host` builder: the project's back end, in a cached environment, with a compiler from this machine."""

import dataclasses
import functools
import json
import os
import re
import threading
from collections.abc import Mapping
from pathlib import Path
from typing import Any

from coimport.build import msvc
from coimport.build.builder import COMPLAINT, Job, Output, build_failure, only_wheel
from coimport.build.compilers import program_stamp
from coimport.build.inputs import recorded_reads
from coimport.build.toolchains import identify_toolchain, is_cross, require_toolchain, toolchain_variables
from coimport.errors import MissingToolError
from coimport.hosts.wine import windows_path, wine_command, wine_environment
from coimport.install.environments import provide_environment
from coimport.install.interpreters import find_interpreter
from coimport.install.resolve import resolve
from coimport.model.environments import Environment, Interpreter
from coimport.model.targets import Build, Depth, Target, host_target
from coimport.support.processes import run_process
from coimport_buildcfg.backend import BUILD_FOLDER_VARIABLE
from coimport_buildcfg.for_cmake import assigned_tags
from coimport_buildcfg.request import Request

# What compilers, linkers and back ends read by themselves. The variables that a project names are found in its scripts.
_INFLUENTIAL = re.compile(
    r"(CMAKE|SKBUILD|MESON|SETUPTOOLS|DISTUTILS|PKG_CONFIG|CUDA|PYBIND11|VCPKG|CONAN|CARGO|RUST).*|\w*FLAGS|\w+_ROOT|"
    r"\w*(INCLUDE|LIBRARY)_PATH|CPATH|COMPILER_PATH|LD_RUN_PATH|LD(CXX)?SHARED|LD|AR|FC|NINJA|_?(CL|LINK)_?|INCLUDE|LIB|"
    r"SDKROOT|MACOSX_DEPLOYMENT_TARGET|SOURCE_DATE_EPOCH|DIST_EXTRA_CONFIG|_PYTHON_\w+"
)
_DROPPED = ("PYTHONPATH", "PYTHONHOME", "PYTHONSAFEPATH", "GIT_DIR", "GIT_WORK_TREE", "GIT_INDEX_FILE")
_CALL_HOOK = "import sys; sys.path[0] = sys.argv[1]; from coimport_buildcfg.hooks import call; call(sys.argv[2])"
_resolving = threading.Lock()


class HostBuilder:
    def missing(self, build: Build) -> MissingToolError | None:
        try:
            require_toolchain(build)
        except MissingToolError as error:
            return error
        return None

    def source_root(self, project: Path) -> Path:
        return project

    def fingerprint(self, job: Job, requires: tuple[str, ...]) -> object:
        interpreter = _interpreter(job)
        return (
            interpreter,
            identify_toolchain(job.build),
            [program_stamp(name) for name in ("cmake", "ninja", "ld")],
            {name: value for name, value in os.environ.items() if _INFLUENTIAL.fullmatch(name)},
            _pins(job.recipe.requires + requires, interpreter.target),
        )

    def build(self, job: Job, request: Request, copy: Path, work: Path) -> Output:
        if is_cross(job.build) and job.recipe.backend == "mesonpy":
            hint = "Build it on its own platform, or for Windows with --toolchain msvc."
            raise MissingToolError(f"{job.build.toolchain} cannot cross-build a meson-python project", hint)
        request.deploy(work)
        interpreter, settings = _interpreter(job), dict(job.config_settings)
        environment = provide_environment(interpreter, _pins(job.recipe.requires, interpreter.target))
        backend = _Backend(job, environment, toolchain_variables(job.build, work), copy, work)
        requires = tuple(backend.call("get_requires_for_build_wheel", settings)["returned"])
        if requires:
            pins = _pins(job.recipe.requires + requires, interpreter.target)
            backend = dataclasses.replace(backend, environment=provide_environment(interpreter, pins))
        (work / "out").mkdir()
        read = backend.call("build_wheel", backend.path(work / "out"), settings)["read"]
        paths = {work / "b" / backend.local(path) for path in (*read, *recorded_reads(work / "b"))}
        paths |= {copy / backend.local(path) for path in recorded_reads(copy)}  # where setuptools builds
        return Output(only_wheel(job, work / "out"), frozenset(paths), requires, assigned_tags(work / "b"))


@dataclasses.dataclass(frozen=True)
class _Backend:
    job: Job
    environment: Environment
    toolchain: Mapping[str, str]
    project: Path
    work: Path

    @property
    def under_wine(self) -> bool:
        return self.environment.interpreter.depth is Depth.WINE

    def path(self, path: Path) -> str:
        return windows_path(path) if self.under_wine else str(path)

    def local(self, path: str) -> str:
        return re.sub(r"^[zZ]:", "", path).replace("\\", "/") if self.under_wine else path

    def call(self, hook: str, *arguments: object) -> Any:
        file = self.work / "call.json"
        file.write_text(json.dumps({"hook": hook, "arguments": arguments}), "utf-8")
        script = ["-c", _CALL_HOOK, self.path(self.work), self.path(file)]
        python = self.environment.python
        command = wine_command(python, *script) if self.under_wine else [str(python), *script]
        finished = run_process(command, env=self._variables(), cwd=self.project, watch=COMPLAINT)
        answer = json.loads(file.read_bytes())
        if finished.returncode or "returned" not in answer:
            raise build_failure(self.job, finished)
        return answer

    def _variables(self) -> dict[str, str]:
        variables = {**(wine_environment() if self.under_wine else os.environ), **self.toolchain}
        variables = {name: value for name, value in variables.items() if name not in _DROPPED}
        if self.under_wine:
            variables |= msvc.wine_tool_variables(self.environment, self.work)
        else:
            variables["PATH"] = os.pathsep.join([str(self.environment.scripts), variables.get("PATH", os.defpath)])
        return variables | {
            "VIRTUAL_ENV": self.path(self.environment.root),
            "PYTHONNOUSERSITE": "1",
            "PYTHONUTF8": "1",
            "PYTHONUNBUFFERED": "1",
            "NO_COLOR": "1",
            BUILD_FOLDER_VARIABLE: self.path(self.work / "b"),
        }


def _interpreter(job: Job) -> Interpreter:
    platform = host_target().platform if is_cross(job.build) else job.build.target.platform
    named = job.python if platform is host_target().platform else None
    return find_interpreter(platform, str(named or job.build.target.python))


def _pins(requires: tuple[str, ...], target: Target) -> tuple[str, ...]:
    with _resolving:
        return _resolve_once(requires, target)


@functools.cache
def _resolve_once(requires: tuple[str, ...], target: Target) -> tuple[str, ...]:
    return resolve(requires, target) if requires else ()
