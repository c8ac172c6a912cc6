"""What every builder does."""

import re
import subprocess
import threading
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Protocol

from coimport.build.recipe import Recipe
from coimport.errors import BuildError, MissingToolError
from coimport.model.targets import Build
from coimport.support import process_tree, progress
from coimport.support.secrets import without_secrets
from coimport_buildcfg.request import Request

# Collected from the whole output: a compiler's first complaint is often far above its last line.
_COMPLAINT = re.compile(r"\berror\b[ A-Z0-9]*:|CMake Error|ERROR:|undefined reference")
_COLOUR = re.compile(r"\x1b\[[\d;]*[mK]")
_SHOWN_COMPLAINTS, _SHOWN_LINES = 6, 20


class ProjectTestsError(BuildError):
    """The wheel was built, and then the project's own tests failed in the builder."""


@dataclass(frozen=True)
class Job:
    project: Path  # absolute
    recipe: Recipe
    build: Build
    config_settings: Mapping[str, str]
    python: Path | None = None  # an interpreter that the user named
    runs_tests: bool = True  # where the builder runs the project's tests


@dataclass(frozen=True)
class Output:
    wheel: Path
    log: str
    target_tags: Mapping[str, str] = field(default_factory=dict)  # the tag that each CMake target was given
    repair_warnings: tuple[str, ...] = ()


class Builder(Protocol):
    def missing(self, build: Build) -> MissingToolError | None:
        """What this machine lacks. It is quick, and downloads nothing."""

    def source_root(self, project: Path) -> Path:
        """The folder that the build gets a copy of: the project's, or one above it."""

    def build(self, job: Job, request: Request, copy: Path, work: Path) -> Output:
        """Builds in `copy`, a copy of the source root. `work` is the builder's own."""


def run_logged(command: Sequence[str], variables: Mapping[str, str], folder: Path) -> tuple[int, str]:
    """Returns the exit code and all of the output, of which `run_process` would keep only the end."""
    progress.announce_command(command)
    variables = {**variables, process_tree.MARK_NAME: process_tree.MARK}
    process = subprocess.Popen(
        command,
        env=variables,
        cwd=folder,
        stdin=subprocess.DEVNULL,
        stdout=subprocess.PIPE,
        stderr=subprocess.STDOUT,
        bufsize=0,
        start_new_session=True,
    )
    chunks: list[bytes] = []

    def read() -> None:
        assert process.stdout
        with process.stdout as pipe:
            while chunk := pipe.read(1 << 16):
                chunks.append(chunk)

    reader = threading.Thread(target=read, daemon=True)
    with process_tree.tracked(process):
        reader.start()
        process.wait()
    reader.join(2)  # a compiler's server can hold the pipe open for ever
    text = b"".join(chunks).decode("utf-8", "replace").replace("\r\n", "\n")
    return process.returncode, without_secrets(_COLOUR.sub("", text))


def build_failure(job: Job, log: str, hint: str, kind: type[BuildError] = BuildError) -> BuildError:
    lines = [line[-500:] for line in log.strip().splitlines()]
    shown = lines[-_SHOWN_LINES:]
    complaints = [line for line in dict.fromkeys(lines) if _COMPLAINT.search(line) and line not in shown]
    if complaints:
        shown = [*complaints[:_SHOWN_COMPLAINTS], "...", *shown]
    what = "failed its own tests" if kind is ProjectTestsError else "failed to build"
    error = kind(f"{job.recipe.name} {what} for {job.build.id}", hint, "\n".join(shown))
    error.log = log
    return error


def only_wheel(job: Job, folder: Path, log: str) -> Path:
    wheels = sorted(folder.glob("*.whl"))
    if len(wheels) != 1:
        raise build_failure(job, log, f"The build must make exactly one wheel, and made {len(wheels)}.")
    return wheels[0]
