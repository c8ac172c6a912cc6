"""From a project to an isolated wheel that is proven so."""

import dataclasses
from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path

from coimport.build.builder import Job
from coimport.build.needs import BUILDERS, missing_for
from coimport.build.recipe import read_recipe
from coimport.build.sources import read_sources
from coimport.isolation.rebuilding import Workshop, isolate
from coimport.model.config import Isolation
from coimport.model.subjects import SubjectWheel
from coimport.model.targets import Build
from coimport.support.shell import shell_line
from coimport_buildcfg.policy import TagPolicy


@dataclass(frozen=True)
class BuiltWheel(SubjectWheel):
    policy: TagPolicy  # as carried out, with any groups that had to be added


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
    """Cached, and safe to call from several threads.

    `beside` holds the peers' requirements, to look in for types that the project uses but does not bind. `python` is
    an interpreter to use instead of any one of the build's version.
    """
    recipe = read_recipe(project)
    if obstacle := missing_for(build, builder):
        raise obstacle
    job = Job(project.resolve(), recipe, build, dict(config_settings or {}), python)
    sources = read_sources(BUILDERS[builder].source_root(job.project))
    made, findings = isolate(Workshop(BUILDERS[builder], job, sources, timeout, tuple(beside)), isolation)
    target = build.target
    options = f"--python {target.python} --platform {target.platform} --toolchain {build.toolchain} --builder {builder}"
    reproduce = f"coimport build {shell_line([str(project)])} {options}"
    return BuiltWheel(
        wheel=made.wheel,
        distribution=made.policy.distribution,
        inventory=made.inventory,
        modules=tuple(sorted({binary.module for binary in made.inventory.binaries if binary.module})),
        findings=tuple(dataclasses.replace(finding, reproduce=reproduce) for finding in findings),
        log="",
        policy=made.policy,
    )


def unmatched_isolation(isolation: Isolation, modules: Collection[str]) -> list[str]:
    """The names in `groups` or `keep` that are not among `modules`."""
    named = [*(name for group in isolation.groups for name in group), *isolation.keep]
    return [name for name in dict.fromkeys(named) if name not in modules]
