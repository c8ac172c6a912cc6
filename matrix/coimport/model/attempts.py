"""What was seen of one run of a scenario."""

from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from enum import StrEnum

from coimport.model.faults import HiddenError, How, OtherException, Raised, Within, one_line


class Phase(StrEnum):
    IMPORT = "import"
    EXERCISE = "exercise"
    FINALIZE = "finalize"
    UNLOAD = "unload"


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
    before: str = field(repr=False)  # a variable's values may be secret, and are never shown or saved
    after: str = field(repr=False)
    file: str  # that did it
    module: str  # the import to put it back after

    @property
    def kind(self) -> str:
        return self.state.partition(" ")[0]

    @property
    def name(self) -> str:
        """The variable or the signal."""
        return self.state.partition(" ")[2]


@dataclass(frozen=True)
class Thrown:
    """An exception that passed through a line of an exercise, caught or not."""

    type: str
    line: int
    full_name: str = ""  # of the type, with its module

    def __str__(self) -> str:
        return f"{self.type} at line {self.line}"


@dataclass(frozen=True)
class Step:
    """What one import or exercise changed in the process."""

    phase: Phase
    module: str
    loaded: tuple[str, ...] = ()
    binding_ids: tuple[str, ...] = ()
    changed: Mapping[str, str] = field(default_factory=dict)  # process state -> the library that changed it
    raised: tuple[str, ...] = ()  # `thrown`, as it is saved
    thrown: tuple[Thrown, ...] = field(default=(), metadata={"saved": False})
    thrown_counts: Mapping[Thrown, int] = field(default_factory=dict, metadata={"saved": False})  # on threads too
    # The lines of an exercise at which a call ended it with exit code 0, or skipped one of its tests.
    cut_short_at: tuple[int, ...] = field(default=(), metadata={"saved": False})
    changes: tuple[Change, ...] = field(default=(), metadata={"saved": False})  # a value may be private
    imports: tuple[str, ...] = field(default=(), metadata={"saved": False})  # installed packages, by an exercise
    on_main_thread: bool = field(default=True, metadata={"saved": False})
    glimpsed: tuple[str, ...] = field(default=(), metadata={"saved": False})  # first seen just before a `dlclose`
    # Each binary that called `dlopen` with a bare name, the loaded library that had that name, and the name.
    handed: tuple[tuple[str, str, str], ...] = field(default=(), metadata={"saved": False})

    @property
    def ever_loaded(self) -> tuple[str, ...]:
        """Also the libraries that native code closed again, whose names are then free for others."""
        return (*self.loaded, *self.glimpsed)


@dataclass(frozen=True)
class Members:
    """The names in a native module, or in one of its classes or submodules, with spaces between them."""

    defined: str  # the functions, properties, classes and submodules that the module put there, or in a base
    others: str  # such as constants, or all that another module's class has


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
    how: How | None = None
    within: Within = Within.SCRIPT
    sign: Sign | None = None
    extension: str | None = None  # the native module that was loading
    steps: tuple[Step, ...] = ()
    timeline: tuple[Moment, ...] = ()
    stacks: tuple[Stack, ...] = ()
    skipped: Mapping[str, Raised] = field(default_factory=dict)  # optional module -> its error
    notes: Mapping[str, str] = field(default_factory=dict)
    readings: Mapping[str, object] = field(default_factory=dict)  # by instrument
    seed: int = 0
    output: str = ""
    seconds: float = 0.0
    python_stack: str = ""
    python_files: tuple[str, ...] = ()  # on that stack, innermost first
    names: Mapping[str, str] = field(default_factory=dict)  # each native module that loaded -> what it defined
    members: Mapping[str, Mapping[str, Members]] = field(default_factory=dict)  # of those, by dotted name within it
    later_members: Mapping[str, Mapping[str, Members]] = field(default_factory=dict)  # once their package is imported
    failed_loads: Mapping[str, Raised] = field(default_factory=dict)  # binary -> its error, caught or not
    ctypes_loads: Mapping[str, bool] = field(default_factory=dict)  # library -> whether with RTLD_GLOBAL
    reinitialised: tuple[str, ...] = ()  # native modules that were created a second time
    origins: Mapping[str, str] = field(default_factory=dict)  # top-level package -> the file that it came from
    idle: tuple[str, ...] = ()  # modules whose exercise did nothing
    unrun_tests: tuple[str, ...] = ()  # of an exercise: they take arguments, or need pytest in another way
    tests: Tests | None = None
    incidents: tuple["Attempt", ...] = ()  # failures of children, threads and atexit handlers, which end nothing
    processes: tuple["Attempt", ...] = ()  # of a test suite, each by itself, since each has its own libraries and modes
    is_stuck: bool = False  # a hang that waiting longer cannot cure
    is_forked_from_threads: bool = False
    parent_stacks: tuple[Stack, ...] = ()  # of a stuck child's parent
    is_interrupted: bool = False
    process: int = 0  # of an incident: which of the run's processes had it
    times: int = 1  # and how often it had one just like it
    let_off: tuple["Attempt", ...] = ()  # faults of this run that are already accounted for

    @property
    def detail(self) -> str:
        """One line for a person: the exception, the signal or the exit code."""
        return one_line(self.how, self.within) if self.how else ""

    @property
    def error(self) -> Raised | None:
        """The Python exception behind the failure, if there is one."""
        match self.how:
            case Raised():
                return self.how
            case HiddenError(error) | OtherException(uncaught=error):
                return error
        return None

    @property
    def error_text(self) -> str:
        """The exception's message and its traceback."""
        return f"{self.error or ''}\n{self.python_stack}"

    @property
    def text(self) -> str:
        """All that the process itself said."""
        return f"{self.error_text}\n{self.output}"

    @property
    def in_a_thread(self) -> bool:
        return bool(self.stacks) and not self.stacks[0].is_main

    @property
    def imports(self) -> tuple[str, ...]:
        """Its imports of installed packages, as the program wrote them."""
        return tuple(dict.fromkeys(step.module for step in self.steps if step.phase is Phase.IMPORT and step.module))

    def failing(self, how: How, phase: Phase, module: str, extension: str | None = None) -> "Attempt":
        """Return this run as a failure, for a fault that did not end its process."""
        failed = replace(self, status=Status.EXCEPTION, how=how, within=Within.SCRIPT, timeline=(), stacks=())
        return replace(failed, phase=phase, module=module or None, extension=extension)

    @property
    def loaded(self) -> tuple[str, ...]:
        return tuple(library for step in self.steps for library in step.loaded)

    @property
    def ever_loaded(self) -> tuple[str, ...]:
        return tuple(library for step in self.steps for library in step.ever_loaded)
