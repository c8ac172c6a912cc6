"""What every host offers."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Protocol

from coimport.model.environments import Environment
from coimport.model.scenarios import Stack

# These change how libraries load, mask faults, or would let a package act as the CI job.
_UNCONTROLLED = (
    *("PYTHON", "__PYVENV", "VIRTUAL_ENV", "LD_PRELOAD", "LD_DEBUG", "LD_BIND", "LD_AUDIT", "DYLD_INSERT"),
    *("MALLOC_", "KMP_DUPLICATE_LIB_OK", "GITHUB_", "ACTIONS_", "COVERAGE_"),
)


@dataclass(frozen=True)
class Launch:
    """`command` is shell lines if it is a string, and the first to fail ends it. `folder` is the working folder."""

    command: Sequence[str] | str
    variables: Mapping[str, str]
    folder: Path
    timeout: float


@dataclass(frozen=True)
class Exit:
    code: int | None  # None if the process was killed at the deadline
    crash: str = ""  # the signal or the NTSTATUS, by name
    output: str = ""
    seconds: float = 0.0
    stacks: tuple[Stack, ...] = ()  # of a hang, where the host takes them itself
    missing_exports: tuple[tuple[str, str, str], ...] = ()  # library, symbol, importer
    bad_frees: tuple[str, ...] = ()
    gap: str = ""  # what the host itself lacks


class Host(Protocol):
    environment: Environment

    def path(self, path: Path) -> str:
        """A path as the target interpreter spells it."""

    def local(self, path: str) -> str:
        """A path from the target, as this machine spells it, with forward slashes."""

    def run(self, launch: Launch) -> Exit: ...


def controlled(variables: Mapping[str, str]) -> dict[str, str]:
    kept = {name: value for name, value in variables.items() if not name.startswith(_UNCONTROLLED)}
    return kept | {"PYTHONHASHSEED": "0", "PYTHONUNBUFFERED": "1", "PYTHONIOENCODING": "utf-8:backslashreplace"}
