"""What every builder does."""

import re
from collections.abc import Mapping
from dataclasses import dataclass, field
from pathlib import Path
from typing import Protocol

from coimport.build.recipe import Recipe
from coimport.errors import BuildError, MissingToolError
from coimport.model.targets import Build
from coimport.support.processes import Finished
from coimport_buildcfg.request import Request

# Collected from the whole output: a compiler's first complaint is often far above its last line.
COMPLAINT = re.compile(rb"(?m)^.*(?:\berror\b[ A-Z0-9]*:|CMake Error|ERROR:|undefined reference).*$")
_SHOWN_COMPLAINTS = 6


@dataclass(frozen=True)
class Job:
    project: Path  # absolute
    recipe: Recipe
    build: Build
    config_settings: Mapping[str, str]
    python: Path | None = None  # an interpreter that the user named


@dataclass(frozen=True)
class Output:
    wheel: Path
    read: frozenset[Path] = frozenset()  # what the build was seen to read
    requires: tuple[str, ...] = ()  # what the back end asked for, beyond `build-system.requires`
    tags: Mapping[str, str] = field(default_factory=dict)  # by CMake target


class Builder(Protocol):
    def missing(self, build: Build) -> MissingToolError | None:
        """What this machine lacks. It is quick, and downloads nothing."""

    def source_root(self, project: Path) -> Path:
        """The folder that the build gets a copy of: the project's, or one above it."""

    def fingerprint(self, job: Job, requires: tuple[str, ...]) -> object:
        """Everything about the tools that can change the wheel. `requires` is that of an earlier `Output`."""

    def build(self, job: Job, request: Request, copy: Path, work: Path) -> Output:
        """Builds in `copy`, a copy of the source root. `work` is the builder's own."""


def build_failure(job: Job, finished: Finished, hint: str = "") -> BuildError:
    tail = finished.tail(20)
    earlier = [line[:300] for line in dict.fromkeys(finished.matches) if line.strip()[-200:] not in tail]
    shown = [*earlier[:_SHOWN_COMPLAINTS], "...", tail] if earlier else [tail]
    return BuildError(
        f"{job.recipe.name} failed to build for {job.build.id}",
        hint or "Mend the error above. `pip wheel` on the project shows the whole log.",
        "\n".join(shown),
    )


def only_wheel(job: Job, folder: Path) -> Path:
    wheels = sorted(folder.glob("*.whl"))
    if len(wheels) != 1:
        raise BuildError(f"the build of {job.recipe.name} left {len(wheels)} wheels", "It must leave exactly one.")
    return wheels[0]
