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

    BAD_FREE = "bad-free"  # of a block that is already free, or that this heap never gave out
    DAMAGED_HEAP = "damaged-heap"  # noticed by the allocator, perhaps long after the damage
    MISSING_EXPORT = "missing-export"
    WILD_CALL = "wild-call"  # a call to an address where no code is mapped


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
    traced: bool = False  # also read which library each symbol was bound to, which is slow
    tests_translators: bool = False  # also hand standard C++ exceptions to pybind11's live translators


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
class Change:
    """An import left a setting of the whole process other than it found it."""

    state: str  # such as "locale", "variable GDAL_DATA" or "signal SIGINT"
    before: str
    after: str
    file: str  # that did it
    module: str  # the import to put it back after


@dataclass(frozen=True)
class Step:
    """What one import or exercise changed in the process."""

    phase: Phase
    module: str
    loaded: tuple[str, ...] = ()
    binding_ids: tuple[str, ...] = ()
    changed: Mapping[str, str] = field(default_factory=dict)  # process state -> the library that changed it
    raised: tuple[str, ...] = ()  # exception types seen by an exercise, caught or not
    changes: tuple[Change, ...] = field(default=(), metadata={"saved": False})  # a value may be private
    imports: tuple[str, ...] = field(default=(), metadata={"saved": False})  # installed packages, by an exercise


@dataclass(frozen=True)
class Binding:
    """The loader resolved `user`'s reference to `symbol` in `provider`."""

    user: str
    provider: str
    symbol: str


@dataclass(frozen=True)
class Mistranslation:
    """A translator in `library` turned a standard C++ exception into the wrong Python one."""

    internals_id: str
    library: str
    thrown: str
    expected: str
    raised: str


@dataclass(frozen=True)
class Tests:
    """What pytest or unittest reported."""

    passed: int = 0
    failed: frozenset[str] = frozenset()


@dataclass(frozen=True)
class Attempt:
    """One run of a scenario. A failure's fields describe the process that failed, which may be a child."""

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
    mistranslations: tuple[Mistranslation, ...] = ()
    output: str = ""
    seconds: float = 0.0
    lacking_library: str = ""  # with `Sign.MISSING_EXPORT`, the DLL that has no such export
    python_stack: str = ""
    python_files: tuple[str, ...] = ()  # on that stack, innermost first
    names: Mapping[str, str] = field(default_factory=dict)  # each native module that loaded -> what it defined
    failed_loads: Mapping[str, str] = field(default_factory=dict)  # binary -> its error, caught or not
    origins: Mapping[str, str] = field(default_factory=dict)  # top-level package -> the file that it came from
    idle: tuple[str, ...] = ()  # modules whose exercise did nothing
    tests: Tests | None = None
    incidents: tuple["Attempt", ...] = ()  # failures of children, threads and atexit handlers, which end nothing
    is_stuck: bool = False  # a hang that waiting longer cannot cure
    is_forked_from_threads: bool = False
    parent_stacks: tuple[Stack, ...] = ()  # of a stuck child's parent
    is_interrupted: bool = False

    @property
    def text(self) -> str:
        """All that it said."""
        return f"{self.detail}\n{self.python_stack}\n{self.output}"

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
