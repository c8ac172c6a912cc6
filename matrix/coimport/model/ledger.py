"""What became of each file of a release, and of each native binary in it."""

from dataclasses import dataclass
from enum import StrEnum


class State(StrEnum):
    """Most tested first."""

    EXERCISED = "exercised"
    IMPORTED = "imported"
    LOADED = "loaded"  # by another binary, or through ctypes
    SCANNED = "scanned"
    LEFT_OUT = "left-out"


@dataclass(frozen=True)
class LedgerEntry:
    distribution: str
    file: str  # a binary's path in site-packages, or the name of a wheel or an sdist
    state: State
    reason: str = ""  # why it was only scanned, or left out
    module: str | None = None  # the import name, if it is an extension module
    excused: bool = False  # the reason is the config's, so a subject's module may stay unloaded
    is_peer: bool = False
    is_release_file: bool = False  # a wheel or an sdist, and not a binary inside one

    @property
    def was_loaded(self) -> bool:
        return self.state in (State.EXERCISED, State.IMPORTED, State.LOADED)
