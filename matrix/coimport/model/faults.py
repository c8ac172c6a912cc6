"""How a process failed. Each kind prints as the one line that a report shows, and no code reads that line back."""

from dataclasses import dataclass
from enum import StrEnum

_MOST_NAMES = 6


@dataclass(frozen=True)
class Raised:
    """A Python exception that nothing caught."""

    type: str
    message: str = ""

    def __str__(self) -> str:
        return f"{self.type}: {self.message}"

    @property
    def is_import_error(self) -> bool:
        return self.type in ("ImportError", "ModuleNotFoundError")


@dataclass(frozen=True)
class Crashed:
    name: str  # of the signal or the NTSTATUS, or else what the host or an instrument saw

    def __str__(self) -> str:
        return self.name


class Access(StrEnum):
    READ = "read"
    WRITE = "write"
    FREE = "free"


@dataclass(frozen=True)
class Misuse:
    """The teardown guard ended the process at an access to a block that a destructor had freed."""

    access: Access
    freer: str  # the library that was being torn down then, or empty if that is not known

    def __str__(self) -> str:
        return f"a {self.access} of freed memory, stopped by the teardown guard"


@dataclass(frozen=True)
class Exited:
    code: int
    is_early: bool = False

    def __str__(self) -> str:
        if self.is_early:
            return f"exit code {self.code} before the script ended"
        return f"exit code {self.code}"


@dataclass(frozen=True)
class TestsCutShort:
    def __str__(self) -> str:
        return "the process ended in the middle of its tests"


@dataclass(frozen=True)
class ExerciseCutShort:
    line: int

    def __str__(self) -> str:
        return f"the call at line {self.line} of the exercise exits or skips its test, but not alone"


@dataclass(frozen=True)
class TimedOut:
    seconds: float

    def __str__(self) -> str:
        return f"still running after {self.seconds:.0f} s"


@dataclass(frozen=True)
class LackedExports:
    """Windows would have refused to load a DLL. Wine only logs it."""

    library: str
    symbols: tuple[str, ...]

    def __str__(self) -> str:
        first = f"{self.library} lacks {self.symbols[0]}"
        if len(self.symbols) > 1:
            return f"{first} and {len(self.symbols) - 1} more exports"
        return first


@dataclass(frozen=True)
class HiddenError:
    """A binary that loads when it is alone failed to load, and its package caught the error."""

    error: Raised

    def __str__(self) -> str:
        return f"{self.error} (the package hid this error)"


@dataclass(frozen=True)
class LostNames:
    """A native module lacks classes or functions that it has when it is alone."""

    file: str
    names: tuple[str, ...]

    def __str__(self) -> str:
        listed = f"missing from {self.file}: {', '.join(self.names[:_MOST_NAMES])}"
        if len(self.names) > _MOST_NAMES:
            return f"{listed} and {len(self.names) - _MOST_NAMES} more"
        return listed


@dataclass(frozen=True)
class OtherException:
    """A call raised another type of exception than it does when its module is alone."""

    raised: str  # both have their modules in front if their short names are the same
    usual: str
    line: int = 0  # of the exercise
    uncaught: Raised | None = None

    @property
    def short_name(self) -> str:
        return self.raised.rpartition(".")[2]

    def __str__(self) -> str:
        if self.uncaught:
            return f"{self.uncaught} (but alone it is {self.usual})"
        return f"{self.raised}, but alone it is {self.usual}"


@dataclass(frozen=True)
class Damage:
    """A rule saw harm that ends no process, such as a changed floating-point mode."""

    rule: str
    file: str  # that did it
    words: str

    def __str__(self) -> str:
        return self.words


@dataclass(frozen=True)
class Obstacle:
    """Why a run says nothing about the packages."""

    reason: str
    hint: str = ""

    def __str__(self) -> str:
        return self.reason


How = (
    Raised
    | Crashed
    | Misuse
    | Exited
    | TestsCutShort
    | ExerciseCutShort
    | TimedOut
    | LackedExports
    | HiddenError
    | LostNames
    | OtherException
    | Damage
    | Obstacle
)


class Within(StrEnum):
    """The part of a program that failed."""

    SCRIPT = "the script"
    THREAD = "a thread"
    ATEXIT = "an atexit handler"
    FORK_HANDLER = "a fork handler"
    PATH_FILE = "a .pth file"
    CHILD = "a child process"


def one_line(how: How, within: Within) -> str:
    if within is Within.SCRIPT:
        return str(how)
    if isinstance(how, TimedOut):
        return f"a forked child is {how}"
    if isinstance(how, Raised):
        return f"{how}, in {within}"
    return f"{how} in {within}"
