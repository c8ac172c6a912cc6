"""The `cibuildwheel` builder, for release wheels.

The isolation travels inside the copy of the project, as an in-tree back end. So it reaches the container, and needs
none of the CIBW_* variables, which would replace the project's own settings.
"""

import importlib.util
import os
import re
import shlex
import shutil
import sys
from pathlib import Path

from coimport.build.builder import COMPLAINT, Job, Output, build_failure, only_wheel
from coimport.build.host import HostBuilder
from coimport.build.staging import hide_from_git, repository_of
from coimport.build.toolchains import toolchain_variables
from coimport.errors import BuildError, MissingToolError
from coimport.model.targets import Build, Platform, Toolchain, host_target
from coimport.support import process_tree
from coimport.support.files import read_text
from coimport.support.processes import run_process
from coimport_buildcfg.request import Request

_BACKEND_FOLDER = ".coimport"
_ENGINE_VARIABLE = "CIBW_CONTAINER_ENGINE"


class CibuildwheelBuilder:
    def missing(self, build: Build) -> MissingToolError | None:
        platform, host = build.target.platform, host_target().platform
        if not importlib.util.find_spec("cibuildwheel"):
            hint = 'Install coimport with its "cibuildwheel" extra, or run: pip install cibuildwheel'
            return MissingToolError("cibuildwheel is not installed", hint)
        if platform not in (Platform.LINUX, host):
            hint = f"Run it on {platform}, or choose --builder host."
            return MissingToolError(f"cibuildwheel builds for {platform} only on {platform}", hint)
        if build.toolchain is Toolchain.MINGW:
            return HostBuilder().missing(build)
        if not build.is_release:
            return MissingToolError(f"cibuildwheel does not build with {build.toolchain}", "Choose --builder host.")
        if platform is Platform.LINUX and not any(map(shutil.which, ("docker", "podman"))):
            return MissingToolError("cibuildwheel needs Docker or Podman", "Run: sudo apt-get install podman")
        return None

    def source_root(self, project: Path) -> Path:
        """cibuildwheel's `{project}`: all that the container sees."""
        here = Path.cwd().resolve()
        is_configured = any((here / name).is_file() for name in ("pyproject.toml", "coimport.toml"))
        return here if is_configured and project.is_relative_to(here) else repository_of(project) or project

    def fingerprint(self, job: Job, requires: tuple[str, ...]) -> object:
        """An image or a `before-all` command can change unseen, so no later run may reuse the wheel."""
        return process_tree.MARK

    def build(self, job: Job, request: Request, copy: Path, work: Path) -> Output:
        package = job.project.relative_to(self.source_root(job.project))
        _install_backend(job, request, copy / package)
        _make_history_real(copy, package)
        variables = _variables(job, request, work)
        command = [sys.executable, "-m", "cibuildwheel", f"./{package.as_posix()}", "--output-dir", str(work / "out")]
        finished = run_process(
            [*command, "--only", _identifier(job, command, variables, copy)], env=variables, cwd=copy, watch=COMPLAINT
        )
        if finished.returncode:
            raise build_failure(job, finished, "Mend the error above. `cibuildwheel --only` shows the whole log.")
        return Output(only_wheel(job, work / "out"))


def _identifier(job: Job, command: list[str], variables: dict[str, str], copy: Path) -> str:
    """`--only` overrides the project's `skip`, so first ask whether the project builds this wheel at all."""
    wanted, target = job.build.wheel_id, job.build.target
    query = ["--print-build-identifiers", "--platform", str(target.platform), "--archs", "all"]
    finished = run_process([*command, *query], env=variables, cwd=copy)
    if finished.returncode:
        raise build_failure(job, finished, "Mend the project's cibuildwheel settings.")
    offered = re.findall(r"(?m)^\w+-\w+$", finished.output)
    for identifier in (wanted, wanted.replace(target.arch, "universal2")):
        if identifier in offered:
            return identifier
    hint = "Change its `build`, `skip` or `requires-python`, or take this cell out of [tool.coimport]."
    raise BuildError(f"the cibuildwheel settings of {job.recipe.name} do not select {wanted}", hint)


def _install_backend(job: Job, request: Request, project: Path) -> None:
    import tomlkit

    request.deploy(project / _BACKEND_FOLDER)
    (project / _BACKEND_FOLDER / ".gitignore").write_text("*\n", "utf-8")
    file = project / "pyproject.toml"
    document = tomlkit.parse(read_text(file)) if file.is_file() else tomlkit.document()
    document["build-system"] = {
        "requires": list(job.recipe.requires),
        "build-backend": "coimport_buildcfg.backend",
        "backend-path": [_BACKEND_FOLDER],
    }
    file.write_text(tomlkit.dumps(document), "utf-8")


def _make_history_real(copy: Path, package: Path) -> None:
    """A link to the real repository would dangle in the container."""
    history = copy / ".git"
    if history.is_dir():
        hide_from_git(copy, [(package / "pyproject.toml").as_posix()])
        for link in [path for path in history.iterdir() if path.is_symlink()]:
            real = link.resolve()
            link.unlink()
            shutil.copytree(real, link)


def _variables(job: Job, request: Request, work: Path) -> dict[str, str]:
    variables = {name: value for name, value in os.environ.items() if name not in ("CIBW_PLATFORM", "GITHUB_ACTIONS")}
    variables.pop("GITHUB_STEP_SUMMARY", None)
    if job.build.toolchain is Toolchain.MINGW:
        variables |= toolchain_variables(job.build, work)
    if not shutil.which("docker"):
        variables |= _podman_unless_chosen(job.project)
    suffixes = ("", f"_{job.build.target.platform.upper()}")
    if request.survey:  # this wheel is only read, and carries a file that its RECORD lacks
        steps = ("REPAIR_WHEEL_COMMAND", "TEST_COMMAND", "AUDIT_COMMAND")
        variables |= {f"CIBW_{step}{suffix}": "" for step in steps for suffix in suffixes}
    if job.config_settings:
        name = next((name for suffix in suffixes[::-1] if (name := f"CIBW_CONFIG_SETTINGS{suffix}") in variables), None)
        added = shlex.join(f"{key}={value}" for key, value in job.config_settings.items())
        if name is None:
            name = "CIBW_CONFIG_SETTINGS"
            variables["CIBW_INHERIT"] = "; ".join(
                filter(None, [os.environ.get("CIBW_INHERIT"), "config-settings: append"])
            )
        variables[name] = f"{variables.get(name, '')} {added}".strip()
    return variables


def _podman_unless_chosen(project: Path) -> dict[str, str]:
    files = (project / name for name in ("pyproject.toml", "cibuildwheel.toml", ".cibuildwheel.toml"))
    is_chosen = any("container-engine" in read_text(file) for file in files if file.is_file())
    return {} if is_chosen or _ENGINE_VARIABLE in os.environ else {_ENGINE_VARIABLE: "podman"}
