"""The `host` builder: the project's backend, in a cached environment, with a compiler from this machine."""

import functools
import threading
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path

from coimport.build.builder import Job, Output, build_failure, only_wheel, run_logged
from coimport.build.toolchains import is_cross, launcher_for, require_toolchain, toolchain_variables
from coimport.errors import MissingToolError
from coimport.install.environments import provide_environment
from coimport.install.interpreters import find_interpreter
from coimport.model.environments import Environment, Interpreter
from coimport.model.targets import Build, host_target
from coimport_buildcfg.backend import BUILD_FOLDER_VARIABLE
from coimport_buildcfg.for_cmake import assigned_tags
from coimport_buildcfg.request import WRAPPER, Request

_DROPPED = ("PYTHONPATH", "PYTHONHOME", "PYTHONSAFEPATH", "GIT_DIR", "GIT_WORK_TREE", "GIT_INDEX_FILE")
_installing = threading.Lock()


class HostBuilder:
    def missing(self, build: Build) -> MissingToolError | None:
        try:
            require_toolchain(build)
        except MissingToolError as error:
            return error
        return None

    def source_root(self, project: Path) -> Path:
        return project

    def build(self, job: Job, request: Request, copy: Path, work: Path) -> Output:
        from pyproject_hooks import BuildBackendHookCaller

        if is_cross(job.build) and job.recipe.backend == "mesonpy":
            hint = "Build it on its own platform, or for Windows with --toolchain msvc."
            raise MissingToolError(f"{job.build.toolchain} cannot cross-build a meson-python project", hint)
        request.deploy(work / "backend")
        (work / "out").mkdir()
        runner = _Runner(job, _environment(job), toolchain_variables(job.build, work), copy, work)
        hooks = BuildBackendHookCaller(str(work), WRAPPER, ["backend"], runner)
        if more := hooks.get_requires_for_build_wheel(job.config_settings):
            runner.environment = _environment(job, more)
        hooks.build_wheel(str(work / "out"), job.config_settings)
        return Output(only_wheel(job, work / "out", runner.log), runner.log, assigned_tags(work / "b"))


@dataclass
class _Runner:
    """Runs a hook's script in the copy of the project, with the build environment's Python."""

    job: Job
    environment: Environment
    toolchain: Mapping[str, str]
    project: Path
    work: Path
    log: str = ""

    def __call__(
        self, cmd: Sequence[str], cwd: str | None = None, extra_environ: Mapping[str, str] | None = None
    ) -> None:
        launcher = launcher_for(self.environment, self.work)
        variables = {name: value for name, value in launcher.variables(self.toolchain).items() if name not in _DROPPED}
        variables |= {
            "VIRTUAL_ENV": launcher.path(self.environment.root),
            "PYTHONNOUSERSITE": "1",
            "PYTHONUTF8": "1",
            "PYTHONUNBUFFERED": "1",
            "NO_COLOR": "1",
            BUILD_FOLDER_VARIABLE: launcher.path(self.work / "b"),
        }
        code, output = run_logged(launcher.command(cmd[1:]), {**variables, **(extra_environ or {})}, self.project)
        self.log += output
        if code:
            raise build_failure(self.job, self.log, "Fix the error above.")


def _environment(job: Job, more: Sequence[str] = ()) -> Environment:
    target = job.build.target
    platform = host_target().platform if is_cross(job.build) else target.platform
    named = job.python if platform is host_target().platform else None
    interpreter = find_interpreter(platform, str(named or target.python + target.abi_flags))
    with _installing:
        return _provide_once(interpreter, (*job.recipe.requires, *more))


@functools.cache
def _provide_once(interpreter: Interpreter, requires: tuple[str, ...]) -> Environment:
    return provide_environment(interpreter, requires)
