"""What one fresh process is asked to do."""

from dataclasses import dataclass, field
from enum import StrEnum

ALL_FINALIZERS = "(finalizers)"  # in `Scenario.spared`
SEEDS = range(1, 2**32)  # for `Scenario.seed`


class Ending(StrEnum):
    ALIVE = "alive"
    RELEASED = "released"
    SYS_EXIT = "sys-exit"
    UNCAUGHT = "uncaught"
    DAEMON = "daemon-thread"
    # Skips shutdown, so that a module which dies at exit alone can still be tested for clashes.
    ABRUPT = "abrupt"


@dataclass(frozen=True)
class Exercise:
    """Runs with the imported top-level names bound, and `coimport_note(key, value)` to record a string."""

    module: str
    source: str
    path: str | None = None  # None for one that comes from a profile


@dataclass(frozen=True)
class Experiment:
    """A change to a scenario that removes one hazard. If the scenario then passes, it is also the workaround."""

    title: str  # reads on from "passes", like "with GDAL_DATA put back"
    code: str = ""  # runs before anything else, as the module coimport_fix
    variables: tuple[tuple[str, str], ...] = ()
    files: tuple[tuple[str, bytes], ...] = field(default=(), repr=False)  # in place of the installed ones
    removed: frozenset[str] = frozenset()
    skips_preload: bool = False
    instruments: tuple[str, ...] = ()  # that make the change. It is then only a proof, which no user can apply


@dataclass(frozen=True)
class Command:
    """Somebody's program, in place of exercises. Each Python that it starts imports the scenario's order first."""

    words: tuple[str, ...] | str  # a string is shell lines
    variables: tuple[tuple[str, str], ...] = ()
    installed: tuple[str, ...] = ()  # top-level names that must come from site-packages, whatever is on sys.path
    is_test_suite: bool = False  # a failure that a pipe hides still counts


@dataclass(frozen=True)
class Scenario:
    order: tuple[str, ...]
    exercises: tuple[Exercise, ...] = ()
    ending: Ending = Ending.ALIVE
    unload: str | None = None  # a plain library to load and close before the end
    optional: tuple[str, ...] = ()  # modules whose import may raise without ending the scenario
    stand_ins: tuple[tuple[str, str], ...] = ()  # a module, and the alternative build to import in its place
    command: Command | None = None
    experiment: Experiment | None = None
    works_first: tuple[str, ...] = ()  # the modules of `order` whose exercises run before the rest is imported
    apart: str = ""  # a distribution: run with only it and what it declares installed, and none of this machine's paths
    only: tuple[str, ...] = ()  # distributions: run with only these and what they declare installed
    load: str | None = None  # a plain library to load after the imports, and keep
    forks: bool = False  # after the exercises, fork a child that exits at once
    seed: int | None = None  # the hash seed. Without one, each run after the first gets a new seed
    instruments: tuple[str, ...] = ()  # to switch on, by name
    is_trace: bool = False  # switch on the instruments that rules read
    spared: frozenset[str] = frozenset()  # libraries whose known misuse at exit the teardown guard defuses
    is_gentle: bool = False  # instruments leave out whatever can disturb a healthy process

    @property
    def is_users_own(self) -> bool:
        """True for a user's command as it was given, which must behave as it does bare."""
        is_changed = self.order or self.experiment or self.instruments or self.is_trace
        return self.command is not None and not self.command.is_test_suite and not is_changed
