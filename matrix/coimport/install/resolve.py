"""Turns requirements into exact pins for a target."""

import re
import sys
import tempfile
from collections.abc import Sequence
from pathlib import Path

from coimport.install.uv import TARGET_VARIABLES, run_uv, target_arguments, uv_error
from coimport.model.targets import Target


def resolve(
    requirements: Sequence[str], target: Target, *, with_dependencies: bool = True, wheels_only: bool = True
) -> tuple[str, ...]:
    """Each requirement is a line of a requirements file, or a wheel's absolute path.

    The requirements themselves must have wheels. Unless `wheels_only`, their dependencies may be sdists.
    """
    binary = [":all:"] if wheels_only else [name for name in map(name_of, requirements) if name]
    with tempfile.TemporaryDirectory(prefix="coimport-") as scratch:
        wanted, pins = Path(scratch, "wanted.txt"), Path(scratch, "pins.txt")
        wanted.write_text("\n".join(map(requirement_line, requirements)), "utf-8")
        finished = run_uv(
            *("pip", "compile", wanted, "--output-file", pins, "--quiet", "--no-header", "--no-annotate"),
            *(f"--only-binary={name}" for name in binary),
            *("--python", sys.executable, *target_arguments(target)),
            *(() if with_dependencies else ("--no-deps",)),
            env=TARGET_VARIABLES,
        )
        if finished.returncode:
            names = [Path(line).name if _is_path(line) else line.partition(" --hash")[0] for line in requirements]
            listed = ", ".join([name for name in names if not name.startswith("-")][:6])
            raise uv_error(finished, f"resolve {listed}{', ...' if len(names) > 6 else ''} for {target}")
        return tuple(line.strip() for line in pins.read_text("utf-8").splitlines() if line.strip())


def requirement_line(requirement: str) -> str:
    if not _is_path(requirement):
        return requirement
    path = Path(requirement)
    return f"{path.name.partition('-')[0]} @ {path.as_uri()}"


def name_of(requirement: str) -> str:
    """The normalized name in a requirement, a pin or a wheel's path; empty for an option."""
    found = re.match(r"\w[\w.-]*", requirement_line(requirement))
    return re.sub(r"[-_.]+", "-", found[0]).lower() if found else ""


def _is_path(requirement: str) -> bool:
    return requirement.endswith(".whl") and Path(requirement).is_absolute()
