"""What one process told of itself. `events.py` fills it in."""

from collections.abc import Callable
from dataclasses import dataclass, field
from enum import StrEnum
from typing import Any

from coimport.hosts.base import Exit
from coimport.model.attempts import Change, Frame, Members, Phase, Stack, Step, Tests
from coimport.model.faults import Raised, Within


class Milestone(StrEnum):
    """The steps of Python's own shutdown, in order."""

    COMPLETED = "completed"  # the script reached its end
    ATEXIT = "atexit"
    FINALIZING = "finalizing"
    FINALIZED = "finalized"


@dataclass(frozen=True)
class Teardown:
    """A library's destructors began to run."""

    library: str


@dataclass
class Place:
    """Where the process had got to."""

    phase: Phase | None = None
    module: str | None = None
    extension: str | None = None
    teardown: str | None = None  # the library whose destructors were running
    progress: int = 0  # how many of Log.shutdown had begun


class FaultKind(StrEnum):
    """Why the recorder took a stack. The values are its own words."""

    SIGNAL = "signal"
    EXCEPTION = "fault"  # on Windows, where a library may go on to handle it
    ABORT = "abort"  # on Windows
    BAD_FREE = "bad-free"  # that the host only logs
    WAIT = "wait"  # a thread of a hung process


@dataclass
class Fault:
    kind: FaultKind
    code: int
    place: Place
    frames: list[Frame] = field(default_factory=list)
    is_main: bool = True
    wild_call: bool = False
    foreign_block: bool = False  # it was freeing memory that is no part of the heap

    @property
    def stack(self) -> Stack:
        if self.kind in (FaultKind.SIGNAL, FaultKind.WAIT):  # the first frame is the kernel's way into the handler
            return Stack(tuple(self.frames[1:]), self.is_main)
        return Stack(tuple(self.frames), self.is_main)


@dataclass(frozen=True)
class Traceback:
    error: Raised
    place: Place
    stack: str = ""
    files: tuple[str, ...] = ()
    within: Within = Within.SCRIPT


@dataclass(frozen=True)
class RecorderLine:
    """A line of the recorder's that is left to an instrument."""

    kind: str
    text: str
    place: Place


@dataclass
class Log:
    # Who it is.
    name: str = ""  # of its file
    pid: int | None = None  # None if the watcher itself did not work
    parent: str | None = None  # the name of its log
    python: str = ""
    version: tuple[int, ...] = ()
    path: tuple[str, ...] = ()
    is_program: bool = False  # anything but the probe and its forks
    is_fork: bool = False
    threads_at_fork: int = 0
    shorten: Callable[[str], str] = str  # spells a path from the process as the inventory does

    # What it did.
    place: Place = field(default_factory=Place)
    steps: list[Step] = field(default_factory=list)
    suspects: dict[Change, list[str]] = field(default_factory=dict)  # the files that may each have made it
    notes: dict[str, str] = field(default_factory=dict)
    names: dict[str, str] = field(default_factory=dict)  # each native module that loaded -> what it defined
    members: dict[str, dict[str, Members]] = field(default_factory=dict)
    later_members: dict[str, dict[str, Members]] = field(default_factory=dict)
    origins: dict[str, str] = field(default_factory=dict)  # top-level package -> the file that it came from
    ctypes_loads: dict[str, bool] = field(default_factory=dict)  # library -> whether with RTLD_GLOBAL
    reinitialised: list[str] = field(default_factory=list)
    idle: list[str] = field(default_factory=list)  # modules whose exercise did nothing
    still_mapped: bool = False  # the library that it closed
    tests: Tests | None = None
    test_runs: int = 0  # begun, and not finished
    unrun_tests: list[str] = field(default_factory=list)
    is_working: bool = False  # as a multiprocessing child, inside its job
    shutdown: list[Milestone | Teardown] = field(default_factory=list)
    exit_code: int | None = None

    # What went wrong in Python.
    raised: Traceback | None = None  # what ended the script, or its first test that failed
    raised_system_exit: bool = False
    incidents: list[Traceback] = field(default_factory=list)  # in threads and atexit handlers
    skipped: dict[str, Raised] = field(default_factory=dict)  # optional module -> its error
    failed_loads: dict[str, Raised] = field(default_factory=dict)  # binary -> its error, caught or not
    failed_imports: dict[Raised, str] = field(default_factory=dict)  # error -> module
    python_stacks: str = ""  # as faulthandler wrote them

    # What the recorder saw go wrong.
    faults: list[Fault] = field(default_factory=list)
    last_fault: Fault | None = None  # if nothing has happened since
    child_signals: list[tuple[int, Place]] = field(default_factory=list)  # that ended forks made by native code
    unreturned: Place | None = None  # a DLL whose detach was cut short, though the process went on

    # What is known without a signal handler: see `unrecorded.py`.
    is_unloading: bool = False  # it reached its exit handlers
    is_unfinished: bool = False  # its last exit handler never ran
    has_trapped: bool = False
    crash: Exit | None = None
    has_vanished: bool = False  # it neither finished, nor crashed, nor was ended on purpose, as far as anyone saw

    # What is left for instruments to read.
    other_events: list[dict[str, Any]] = field(default_factory=list)
    other_lines: list[RecorderLine] = field(default_factory=list)

    @property
    def has_completed(self) -> bool:
        return Milestone.COMPLETED in self.shutdown

    @property
    def has_begun_finalizing(self) -> bool:
        return Milestone.FINALIZING in self.shutdown

    def faults_of(self, kind: FaultKind) -> list[Fault]:
        return [fault for fault in self.faults if fault.kind is kind]
