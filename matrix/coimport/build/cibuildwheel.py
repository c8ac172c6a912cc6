"""The `cibuildwheel` builder, for release wheels.

The isolation travels inside the copy of the project, as an in-tree backend. So it reaches the container, and needs
none of the CIBW_* variables, which would replace the project's own settings.
"""

import dataclasses
import importlib.util
import os
import re
import shlex
import shutil
import sys
from collections.abc import Mapping
from pathlib import Path

from coimport.build import msvc
from coimport.build.builder import Job, Output, ProjectTestsError, build_failure, only_wheel, run_logged
from coimport.build.cibuildwheel_root import SETTINGS_FILES, text_of, working_folder
from coimport.build.host import HostBuilder
from coimport.build.staging import hide_from_git
from coimport.build.toolchains import toolchain_variables
from coimport.errors import BuildError, MissingToolError
from coimport.model.targets import Build, Platform, Toolchain, host_target
from coimport.support.files import read_text
from coimport_buildcfg.backend import BUILD_FOLDER_VARIABLE
from coimport_buildcfg.request import WRAPPER, Request

_BACKEND_FOLDER = ".coimport"
_ENGINE_VARIABLE = "CIBW_CONTAINER_ENGINE"
_OLDEST_MINOR = 9
_REPAIR_STEP = re.compile(r"(?ms)^Repairing wheel\.\.\.$(.*?)(?:^ +(?:✓|done) \d|\Z)")
_WARNING = re.compile(r"(?i)^(?!\s*(?:\+ |warnings\.warn\()).*?warning\b[:\s]*(\S.*)")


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
        return working_folder(project)

    def build(self, job: Job, request: Request, copy: Path, work: Path) -> Output:
        package = job.project.relative_to(self.source_root(job.project))
        _install_backend(job, dataclasses.replace(request, keeps_build_dir=not request.survey), copy / package)
        _make_links_real(copy, package)
        variables = _variables(job, request, work)
        command = [sys.executable, "-m", "cibuildwheel", f"./{package.as_posix()}"]
        identifier = choose_identifier(job, command, variables, copy)
        code, log = run_logged([*command, "--only", identifier, "--output-dir", str(work / "out")], variables, copy)
        if code:
            kind = ProjectTestsError if re.search(r"(?m)^Testing wheel", log) else BuildError
            raise build_failure(job, log, f"Fix the error above. To repeat it: cibuildwheel --only {identifier}", kind)
        return Output(only_wheel(job, work / "out", log), log, repair_warnings=repair_warnings(log))


def choose_identifier(job: Job, command: list[str], variables: dict[str, str], folder: Path) -> str:
    """Asks cibuildwheel whether the project builds this wheel at all, since `--only` overrides its `skip`."""
    wanted, target = job.build.wheel_id, job.build.target
    if int(target.python.partition(".")[2]) < _OLDEST_MINOR:
        hint = f"Take {target.python} out of `pythons` in [tool.coimport], or build it with --builder host."
        raise BuildError(f"cibuildwheel 4 no longer builds for Python {target.python}", hint)
    query = [*command, "--print-build-identifiers", "--platform", str(target.platform)]
    for archs in ((), ("--archs", "all")):  # the project's own first, since it may ship universal2 alone
        code, log = run_logged([*query, *archs], variables, folder)
        if code:
            raise build_failure(job, log, "Fix the project's cibuildwheel settings.")
        for identifier in (wanted, wanted.replace(target.arch, "universal2")):
            if identifier in log.split():
                return identifier
    hint = "Change its `build`, `skip`, `enable` or `requires-python`, or take this build out of [tool.coimport]."
    raise BuildError(f"the cibuildwheel settings of {job.recipe.name} do not select {wanted}", hint)


def repair_warnings(log: str) -> tuple[str, ...]:
    warnings = []
    for step in _REPAIR_STEP.findall(log):
        for line in step.splitlines():
            if found := _WARNING.match(line[:2000]):
                warnings.append(found[1].strip())
    return tuple(dict.fromkeys(warnings))


def _install_backend(job: Job, request: Request, project: Path) -> None:
    import tomlkit

    request.deploy(project / _BACKEND_FOLDER)
    (project / _BACKEND_FOLDER / ".gitignore").write_text("*\n", "utf-8")
    file = project / "pyproject.toml"
    document = tomlkit.parse(read_text(file)) if file.is_file() else tomlkit.document()
    document["build-system"] = {
        "requires": list(job.recipe.requires),
        "build-backend": WRAPPER,
        "backend-path": [_BACKEND_FOLDER],
    }
    file.write_text(tomlkit.dumps(document), "utf-8")


def _make_links_real(copy: Path, package: Path) -> None:
    """Replaces links to the real repository or to a dependency's build tree, which would dangle in the container."""
    if (copy / ".git").is_dir():
        hide_from_git(copy, [(package / "pyproject.toml").as_posix()])
    for parent, folders, _ in os.walk(copy):
        for link in [path for name in folders if (path := Path(parent, name)).resolve() != path]:
            real = link.resolve()
            link.unlink()
            folders.remove(link.name)
            shutil.copytree(real, link, symlinks=True)


def _variables(job: Job, request: Request, work: Path) -> dict[str, str]:
    variables = dict(os.environ)
    if job.build.toolchain is Toolchain.MSVC:
        variables = msvc.compiler_variables(job.build.target.arch)
    for dropped in ("CIBW_PLATFORM", "GITHUB_ACTIONS", "GITHUB_STEP_SUMMARY"):
        variables.pop(dropped, None)
    variables |= {"CIBW_LOG_FOLD_MODE": "disabled", "PYTHONUNBUFFERED": "1", BUILD_FOLDER_VARIABLE: str(work / "b")}
    if job.build.toolchain is Toolchain.MINGW:
        variables |= toolchain_variables(job.build, work)
    if not shutil.which("docker"):
        variables |= _podman_unless_chosen(job.project)
    platform_suffix = f"_{job.build.target.platform.upper()}"
    for step in _steps_left_out(job, request):
        variables[f"CIBW_{step}"] = variables[f"CIBW_{step}{platform_suffix}"] = ""
    if job.config_settings:
        _add_config_settings(variables, job.config_settings, platform_suffix)
    return variables


def _steps_left_out(job: Job, request: Request) -> list[str]:
    if request.survey:  # this wheel is only read, and carries a file that its RECORD lacks
        return ["REPAIR_WHEEL_COMMAND", "TEST_COMMAND", "AUDIT_COMMAND"]
    return [] if job.runs_tests else ["TEST_COMMAND"]


def _add_config_settings(variables: dict[str, str], settings: Mapping[str, str], platform_suffix: str) -> None:
    """Adds them to the user's variable if there is one, and otherwise to the project's own settings."""
    added = shlex.join(f"{key}={value}" for key, value in settings.items())
    for name in (f"CIBW_CONFIG_SETTINGS{platform_suffix}", "CIBW_CONFIG_SETTINGS"):
        if name in variables:
            variables[name] = f"{variables[name]} {added}".strip()
            return
    variables["CIBW_CONFIG_SETTINGS"] = added
    variables["CIBW_INHERIT"] = "; ".join(filter(None, [variables.get("CIBW_INHERIT"), "config-settings: append"]))


def _podman_unless_chosen(project: Path) -> dict[str, str]:
    is_chosen = "container-engine" in text_of(project, SETTINGS_FILES)
    return {} if is_chosen or _ENGINE_VARIABLE in os.environ else {_ENGINE_VARIABLE: "podman"}
