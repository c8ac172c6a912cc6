"""From a project to an isolated wheel that is proven so."""

import dataclasses
import itertools
from collections.abc import Collection, Iterator, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path

from coimport.build.builder import Job
from coimport.build.building import BUILDERS, missing_for
from coimport.build.recipe import read_recipe
from coimport.build.sources import read_sources
from coimport.errors import BuildError
from coimport.isolation.project_builds import ProjectBuilds
from coimport.isolation.proof import has_error
from coimport.isolation.rebuilding import isolate
from coimport.isolation.usage import Usage
from coimport.model.binaries import Binary
from coimport.model.config import Isolation
from coimport.model.findings import Finding, Severity
from coimport.model.subjects import SubjectWheel
from coimport.model.targets import Build, Toolchain
from coimport.support.shell import shell_line
from coimport_buildcfg.policy import TagPolicy


@dataclass(frozen=True)
class BuiltWheel(SubjectWheel):
    policy: TagPolicy  # as carried out, with any groups that had to be added
    target_tags: Mapping[str, str]  # the tag that each CMake target was given


def build_subject(
    project: Path,
    build: Build,
    *,
    builder: str,
    isolation: Isolation,
    config_settings: Mapping[str, str] | None = None,
    usage: Usage | None = None,
    python: Path | None = None,
) -> BuiltWheel:
    """Build a project's isolated wheel. Each is built once in a process. Safe to call from several threads.

    `python` is an interpreter to use instead of any one of the build's version.
    """
    recipe = read_recipe(project)
    if obstacle := missing_for(build, builder):
        raise obstacle
    job = Job(project.resolve(), recipe, build, dict(config_settings or {}), python)
    sources = read_sources(BUILDERS[builder].source_root(job.project))
    builds = ProjectBuilds(BUILDERS[builder], job, sources)
    try:
        built, findings = isolate(builds, isolation, usage or Usage())
        if failed := built.failed_tests:
            if not has_error(findings):
                raise failed
            findings.append(Finding("test-command-failed", Severity.ERROR, f"{failed.message}.", output=failed.output))
    except BuildError as error:
        error.log = "".join(builds.logs)
        raise
    findings += compiler_findings(built.inventory.binaries, build)
    findings += [
        Finding("repair-warning", Severity.WARNING, f"Repairing {built.output.wheel.name} gave a warning: {text}")
        for text in built.output.repair_warnings
    ]
    target = build.target
    options = f"--python {target.python}{target.abi_flags} --platform {target.platform} --toolchain {build.toolchain}"
    reproduce = f"coimport build {shell_line([str(project)])} {options} --builder {builder}"
    return BuiltWheel(
        wheel=built.output.wheel,
        distribution=built.policy.distribution,
        inventory=built.inventory,
        modules=tuple(sorted({binary.module for binary in built.inventory.binaries if binary.module})),
        findings=tuple(dataclasses.replace(finding, reproduce=reproduce) for finding in findings),
        log="".join(builds.logs),
        policy=built.policy,
        target_tags=built.output.target_tags,
    )


def compiler_findings(binaries: Sequence[Binary], build: Build) -> Iterator[Finding]:
    if build.toolchain not in (Toolchain.MSVC, Toolchain.MINGW):
        return
    modules = [binary for binary in binaries if binary.module]
    if wrong := [module for module in modules if _windows_toolchain(module) not in (None, build.toolchain)]:
        found = "MinGW, not MSVC" if build.toolchain is Toolchain.MSVC else "MSVC, not MinGW"
        yield Finding(
            "wrong-compiler",
            Severity.ERROR,
            f"{wrong[0].module} in the {build.id} wheel was built with {found}.",
            tuple(module.culprit for module in wrong),
            today="If the project is meant to be built that way, waive this rule.",
            maintainers='For meson-python, set args.setup = ["--vsenv"] under [tool.meson-python], so that Meson takes '
            "MSVC and not the gcc on PATH. Otherwise check CC, CXX and the project's own choice of compiler.",
        )


def _windows_toolchain(module: Binary) -> Toolchain | None:
    """Tell which compiler built a module. None for a C module from LLVM's linker, which both can use."""
    runtime = module.cxx_runtime or ""
    if module.toolset is None or module.c_runtime == "msvcrt" or runtime.startswith("lib"):
        return Toolchain.MINGW
    return Toolchain.MSVC if runtime or module.toolset != (14, 0) else None


def unmatched_isolation(isolation: Isolation, modules: Collection[str]) -> list[str]:
    """List the names in `groups` or `keep` that are not among `modules`."""
    named = itertools.chain(*isolation.groups, isolation.keep)
    return [name for name in dict.fromkeys(named) if name not in modules]
