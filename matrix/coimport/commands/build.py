"""`coimport build`: a project's wheels, left in a folder."""

import dataclasses
import difflib
import os
from dataclasses import dataclass
from pathlib import Path

from coimport.build.compilers import toolchain_in_variables
from coimport.build.msvc import FOLDER_VARIABLE
from coimport.build.sdist import unpack_sdist
from coimport.config.load import load_project
from coimport.config.subjects import read_subject
from coimport.errors import BuildError, UsageError
from coimport.install.interpreters import find_interpreter, target_for
from coimport.isolation.subjects import BuiltWheel, build_subject, unmatched_isolation
from coimport.model.config import Config, Isolation, Scope
from coimport.model.findings import Finding, Verdict, ranked
from coimport.model.results import BinaryRecord, Result, WheelRecord, binary_records
from coimport.model.targets import RELEASE_TOOLCHAIN, TOOLCHAINS_FOR, Build, Depth, Platform, Toolchain, host_target
from coimport.release.usage import usage_without_plan
from coimport.support import cache
from coimport.support.files import copy_file, digest_of, file_sha256, write_text
from coimport.support.parallel import parallel_map


@dataclass(frozen=True)
class Choices:
    """The command line's. None leaves the choice to the config, and then to the default."""

    python: str | None = None
    platform: Platform | None = None
    toolchain: Toolchain | None = None
    builder: str | None = None
    isolate: bool = True
    config_settings: dict[str, str] = dataclasses.field(default_factory=dict)


def build_wheels(location: Path, out: Path, choices: Choices) -> Result:
    """Build a project's folder or its sdist. No wheel is left in `out` unless all pass."""
    subjects = build_project(location, choices).values()
    findings: list[Finding] = []
    modules: list[str] = []
    binaries: list[BinaryRecord] = []
    for built in subjects:
        findings += built.findings
        modules += built.modules
        binaries += binary_records(built.inventory)
    result = Result("build", ranked(findings), depth=Depth.SCANNED, modules=tuple(modules), binaries=tuple(binaries))
    if result.verdict is not Verdict.PASS:
        return result
    wheels = []
    for built in subjects:
        copy_file(built.wheel, out / built.wheel.name)
        wheels.append(WheelRecord(built.distribution, built.wheel.name, file_sha256(built.wheel)))
    return dataclasses.replace(result, wheels=tuple(wheels))


def build_project(location: Path, choices: Choices) -> dict[Path, BuiltWheel]:
    """Build each subject of the project, and return them by their folders."""
    is_archive = location.is_file() and location.suffix != ".toml"
    project = load_project(unpack_sdist(location) if is_archive else location, required=False)
    config, build = project.config, _chosen_build(choices, project.config)
    isolation = config.isolation if choices.isolate else Isolation(Scope.NONE)
    is_path = choices.python is not None and not choices.python.removesuffix("t").replace(".", "").isdigit()
    python = find_interpreter(host_target().platform, choices.python).executable if is_path else None

    def build_one(folder: Path) -> BuiltWheel:
        if not (subject := read_subject(folder)).admits(build.target.python):
            needs = f"{subject.name or folder} requires Python {subject.requires_python}, not {build.target.python}"
            raise UsageError(needs, "Choose another with --python.")
        return build_subject(
            folder,
            build,
            builder=choices.builder or config.builder,
            isolation=isolation,
            config_settings=choices.config_settings,
            usage=usage_without_plan(project, build),
            python=python,
        )

    folders = [project.root / subject for subject in config.subjects]
    try:
        subjects = dict(zip(folders, parallel_map(build_one, folders), strict=True))
    except BuildError as error:
        if error.log:  # there is no results folder, and --out is for wheels alone
            write_text(log := cache.folder("logs") / f"{digest_of(str(project.root), build)[:16]}.log", error.log)
            error.hint += f" The full log is {log}"
        raise
    modules = [module for built in subjects.values() for module in built.modules]
    for name in unmatched_isolation(isolation, modules):
        close = difflib.get_close_matches(name, modules, 1)
        hint = f"Did you mean {close[0]}?" if close else f"Its native modules are: {', '.join(modules) or 'none'}."
        raise UsageError(f"[tool.coimport.isolation] names {name}, which the project does not build", hint)
    return subjects


def _chosen_build(choices: Choices, config: Config) -> Build:
    host = host_target().platform
    possible = list(Platform)
    if choices.toolchain:
        possible = [platform for platform in Platform if choices.toolchain in TOOLCHAINS_FOR[platform]]
    platform = choices.platform or (host if host in possible else possible[0])
    if platform not in possible:
        offered = " or ".join(TOOLCHAINS_FOR[platform])
        raise UsageError(f"{choices.toolchain} does not build for {platform}", f"Choose --toolchain {offered}.")
    target = target_for(platform, choices.python)
    if choices.toolchain:
        return Build(target, choices.toolchain)
    return Build(target, _default_toolchain(platform, config))


def _default_toolchain(platform: Platform, config: Config) -> Toolchain:
    release, listed = RELEASE_TOOLCHAIN[platform], config.toolchains.get(platform)
    if listed and release not in listed:
        return listed[0]
    if platform is host_target().platform:
        chosen = toolchain_in_variables()
        return chosen if chosen and chosen in TOOLCHAINS_FOR[platform] else release
    if platform is Platform.WINDOWS:
        return Toolchain.MSVC if os.environ.get(FOLDER_VARIABLE) else Toolchain.MINGW
    return Toolchain.ZIG if platform is Platform.MACOS else release
