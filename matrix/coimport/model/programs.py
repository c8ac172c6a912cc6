"""The programs that a pass vouches for, and what they are made from."""

from dataclasses import dataclass, field

from coimport.model.codec import ADDED
from coimport.model.scenarios import Ending


@dataclass(frozen=True)
class Program:
    """What one promised process does. It imports `order`, runs the exercises, and shuts down."""

    order: tuple[str, ...]
    apart: str = field(default="", metadata=ADDED)  # this wheel is on its own, with nothing of the build machine's
    only: tuple[str, ...] = field(default=(), metadata=ADDED)  # only these, and what they declare, are installed
    works_first: tuple[str, ...] = field(default=(), metadata=ADDED)  # exercised before the rest is imported
    is_exercised: bool = field(default=True, metadata=ADDED)
    forks: bool = field(default=False, metadata=ADDED)
    load: str = field(default="", metadata=ADDED)  # a plain library to load
    unload: str = field(default="", metadata=ADDED)  # a plain library to load and close
    ending: Ending = field(default=Ending.ALIVE, metadata=ADDED)
    runs_tests: bool = field(default=False, metadata=ADDED)  # `test-command` runs after the imports
    runs: int = field(default=1, metadata=ADDED)


@dataclass(frozen=True)
class Entry:
    """A top-level package of a wheel, or a native module that a user can import without the others."""

    module: str
    distribution: str
    loads: tuple[str, ...] = ()  # the wheel's native modules that its package loads, which so are no entries
    is_exercised: bool = True  # False for a package whose exercise runs with the modules inside it
    exercise_needs_more: bool = False  # its exercise imports what the wheel does not declare, such as a peer


@dataclass(frozen=True)
class Partner:
    """A peer, or a direct dependency that has native code."""

    distribution: str
    modules: tuple[str, ...]
    has_exercise: bool = False
    needed_by: tuple[str, ...] = ()  # the wheels that require it. None do for a peer, which meets every wheel


@dataclass(frozen=True)
class Library:
    """A plain library, by its path in site-packages."""

    file: str
    distribution: str


@dataclass(frozen=True)
class Roster:
    """Who takes part in a cell's programs. It is found by trying, and saved beside the ledger."""

    entries: tuple[Entry, ...] = ()
    partners: tuple[Partner, ...] = ()
    unloaded: tuple[Library, ...] = ()  # bundled, and loaded by no other program
    to_close: tuple[Library, ...] = ()  # those that the config's `unload` names
    # Wheels that, with one partner, bring in a package that neither declares. Where it is missing, other code runs.
    borrowers: tuple[str, ...] = field(default=(), metadata=ADDED)


@dataclass(frozen=True)
class Terms:
    """What the config and the platform add to the promise."""

    repeat: int = 1
    endings: tuple[Ending, ...] = ()
    can_fork: bool = False
    has_tests: bool = False
