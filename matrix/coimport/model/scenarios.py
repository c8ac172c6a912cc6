"""What one fresh process is asked to do, and what was seen of it."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from enum import StrEnum


class Phase(StrEnum):
    IMPORT = "import"
    EXERCISE = "exercise"
    FINALIZE = "finalize"
    UNLOAD = "unload"


class Ending(StrEnum):
    ALIVE = "alive"
    RELEASED = "released"
    SYS_EXIT = "sys-exit"
    UNCAUGHT = "uncaught"
    DAEMON = "daemon-thread"
    # Skips shutdown, so that a module which dies at exit alone can still be tested for clashes.
    ABRUPT = "abrupt"


class Status(StrEnum):
    PASS = "pass"
    EXCEPTION = "exception"
    CRASH = "crash"
    HANG = "hang"
    EARLY_EXIT = "early-exit"
    NOT_STARTED = "not-started"
    HOST_GAP = "host-gap"
    NOT_APPLICABLE = "not-applicable"

    @property
    def is_fault(self) -> bool:
        return self in (Status.EXCEPTION, Status.CRASH, Status.HANG, Status.EARLY_EXIT)


class Sign(StrEnum):
    """What more is known of a crash."""

    BAD_FREE = "bad-free"
    MISSING_EXPORT = "missing-export"
    WILD_CALL = "wild-call"  # a call to an address where no code is mapped


@dataclass(frozen=True)
class Exercise:
    """Runs with the imported top-level names bound, and `coimport_note(key, value)` to record a string."""

    module: str
    source: str
    path: str | None = None  # None for one that comes from a profile


@dataclass(frozen=True)
class Scenario:
    order: tuple[str, ...]
    exercises: tuple[Exercise, ...] = ()
    ending: Ending = Ending.ALIVE
    unload: str | None = None  # a plain library to load and close before the end
    optional: tuple[str, ...] = ()  # modules whose import may raise without ending the scenario
    traced: bool = False  # also collect what is too slow or intrusive for every run
    separated: bool = False  # an experiment: each import gets pybind11 internals of its own
    preloaded: bool = True  # an experiment, when False: leave out the libraries to preload


@dataclass(frozen=True)
class Frame:
    """`library` is a path with forward slashes: relative to site-packages if installed there, else absolute."""

    library: str
    symbol: str = ""
    offset: int = 0


@dataclass(frozen=True)
class Stack:
    """One thread, innermost frame first."""

    frames: tuple[Frame, ...]
    is_main: bool = True


@dataclass(frozen=True)
class Moment:
    """One step of a shutdown timeline. `library` is set for a library's native teardown."""

    phase: Phase
    label: str
    library: str | None = None
    died: bool = False


@dataclass(frozen=True)
class Step:
    """What one import or exercise changed in the process."""

    phase: Phase
    module: str
    loaded: tuple[str, ...] = ()
    binding_ids: tuple[str, ...] = ()
    changed: Mapping[str, str] = field(default_factory=dict)  # process state -> the library that changed it
    raised: tuple[str, ...] = ()  # exception types seen by an exercise, caught or not


@dataclass(frozen=True)
class Binding:
    """The loader resolved `user`'s reference to `symbol` in `provider`."""

    user: str
    provider: str
    symbol: str


@dataclass(frozen=True)
class Attempt:
    """One process."""

    status: Status
    phase: Phase | None = None
    module: str | None = None  # whose import or exercise was running
    detail: str = ""  # one line: the exception, the signal or the exit code
    sign: Sign | None = None
    extension: str | None = None  # the native module that was loading
    steps: tuple[Step, ...] = ()
    timeline: tuple[Moment, ...] = ()
    stacks: tuple[Stack, ...] = ()
    skipped: Mapping[str, str] = field(default_factory=dict)  # optional module -> its error
    notes: Mapping[str, str] = field(default_factory=dict)
    bindings: tuple[Binding, ...] = ()
    translators: tuple[str, ...] = ()  # libraries with a pybind11 exception translator, first asked first
    output: str = ""
    seconds: float = 0.0
    lacking_library: str = ""  # with `Sign.MISSING_EXPORT`, the DLL that has no such export

    @property
    def loaded(self) -> tuple[str, ...]:
        return tuple(library for step in self.steps for library in step.loaded)


@dataclass(frozen=True)
class ScenarioRecord:
    """A scenario's repeats, as saved. The rest describes the first failure, or else the first run."""

    order: tuple[str, ...]
    ending: Ending
    status: Status
    runs: int
    failures: int
    phase: Phase | None = None
    detail: str = ""
    exercised: tuple[str, ...] = ()
    unload: str | None = None
    subject: str | None = None
    steps: tuple[Step, ...] = ()
    timeline: tuple[Moment, ...] = ()
