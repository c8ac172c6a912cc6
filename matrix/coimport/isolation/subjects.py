"""From a project to an isolated wheel that is proven so."""

import dataclasses
from collections.abc import Collection, Iterator, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path

from coimport.build.builder import Job
from coimport.build.building import BUILDERS, missing_for
from coimport.build.recipe import read_recipe
from coimport.build.sources import read_sources
from coimport.errors import BuildError
from coimport.isolation.rebuilding import ProjectBuilds, isolate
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
    timeout: float = 60.0,
    beside: Sequence[str] = (),
    python: Path | None = None,
) -> BuiltWheel:
    """Each wheel is built once in a process. Safe to call from several threads.

    `beside` holds the peers' requirements, to look in for types that the project uses but does not bind. `python` is
    an interpreter to use instead of any one of the build's version.
    """
    recipe = read_recipe(project)
    if obstacle := missing_for(build, builder):
        raise obstacle
    job = Job(project.resolve(), recipe, build, dict(config_settings or {}), python)
    sources = read_sources(BUILDERS[builder].source_root(job.project))
    builds = ProjectBuilds(BUILDERS[builder], job, sources, timeout, tuple(beside))
    try:
        built, findings = isolate(builds, isolation)
        if failed := built.failed_tests:
            if not any(finding.severity is Severity.ERROR for finding in findings):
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
    if wrong := [each for each in binaries if each.module and _windows_toolchain(each) not in (None, build.toolchain)]:
        found = "MinGW, not MSVC" if build.toolchain is Toolchain.MSVC else "MSVC, not MinGW"
        yield Finding(
            "wrong-compiler",
            Severity.ERROR,
            f"{wrong[0].module} in the {build.id} wheel was built with {found}.",
            tuple(each.culprit for each in wrong),
            today="If the project is meant to be built that way, waive this rule.",
            maintainers='For meson-python, set args.setup = ["--vsenv"] under [tool.meson-python], so that Meson takes '
            "MSVC and not the gcc on PATH. Otherwise check CC, CXX and the project's own choice of compiler.",
        )


def _windows_toolchain(module: Binary) -> Toolchain | None:
    """None for a C module from LLVM's linker, which gives both toolchains one version."""
    runtime = module.cxx_runtime or ""
    if module.toolset is None or module.c_runtime == "msvcrt" or runtime.startswith("lib"):
        return Toolchain.MINGW
    return Toolchain.MSVC if runtime or module.toolset != (14, 0) else None


def unmatched_isolation(isolation: Isolation, modules: Collection[str]) -> list[str]:
    """The names in `groups` or `keep` that are not among `modules`."""
    named = [*(name for group in isolation.groups for name in group), *isolation.keep]
    return [name for name in dict.fromkeys(named) if name not in modules]
