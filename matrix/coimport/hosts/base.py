"""What every host offers."""

import contextlib
import os
import re
import threading
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Protocol

from coimport.hosts.terminal import Terminal
from coimport.hosts.waiting import Waiting
from coimport.model.attempts import Stack
from coimport.model.environments import Environment
from coimport.model.targets import Target, has_recorder

# These change how libraries load, mask faults, or would let a package act as the CI job. Of the names that start
# with PYTHON, only the interpreter's own are here.
_UNCONTROLLED = re.compile(
    r"PYTHON(HOME|PATH|SAFEPATH|PLATLIBDIR|STARTUP|OPTIMIZE|BREAKPOINT|DEBUG|INSPECT|VERBOSE|CASEOK|DONTWRITEBYTECODE"
    r"|PYCACHEPREFIX|NOUSERSITE|USERBASE|EXECUTABLE|WARNINGS|FAULTHANDLER|TRACEMALLOC|PROFILEIMPORTTIME|ASYNCIODEBUG"
    r"|MALLOC(STATS)?|LEGACYWINDOWS\w+|COERCECLOCALE|DEVMODE|UTF8|WARNDEFAULTENCODING|NODEBUGRANGES|PERFSUPPORT"
    r"|INTMAXSTRDIGITS|DUMPREFS\w*|_(GIL|JIT|TLBC|COLORS|CPU_COUNT|FROZEN_MODULES|PRESITE|PERF_JIT_SUPPORT))"
    r"|(__PYVENV|VIRTUAL_ENV|LD_(PRELOAD|DEBUG|BIND|AUDIT)|DYLD_INSERT|MALLOC_|Malloc[A-Z]|KMP_DUPLICATE_LIB_OK).*"
    r"|(GITHUB|ACTIONS|COVERAGE)_.*|COIMPORT_(HOOK|PROBE)"
)
_SECONDS_BETWEEN_LOOKS = 0.5

EMULATOR_HINT = "Run it on Windows, or with a newer Wine."


@dataclass(frozen=True)
class Launch:
    """`command` is shell lines if it is a string, and the first to fail ends it. `folder` is the working folder."""

    command: Sequence[str] | str
    variables: Mapping[str, str]
    folder: Path
    timeout: float | None
    watched: Callable[[], Sequence[int]] = tuple  # the Python processes that may still be running, oldest first
    ended: Callable[[], Sequence[int]] = tuple  # those that have ended
    spawned: Callable[[], Sequence[int]] = tuple  # running children of theirs, which may have no log yet
    is_hung: Callable[[], bool] = bool  # asked now and then, to end it before the deadline
    as_is: bool = False  # keep all of the user's variables
    terminal: Terminal | None = None


@dataclass(frozen=True)
class Exit:
    code: int | None  # None if the process was killed as hung
    crash: str = ""  # the signal or the NTSTATUS, by name
    output: str = ""
    seconds: float = 0.0
    stacks: tuple[Stack, ...] = ()  # of a hang, where the host takes them itself
    missing_exports: tuple[tuple[str, str, str], ...] = ()  # library, symbol, importer
    bad_frees: tuple[str, ...] = ()
    gap: str = ""  # what the host itself lacks
    ended_unseen: frozenset[int] = frozenset()  # other processes that had ended by then, where no recorder tells how
    crash_codes: Mapping[int, int] = field(default_factory=dict)  # on Windows, by the id of each process that crashed


class Host(Protocol):
    """Runs an environment's processes, and knows what is particular to their system."""

    environment: Environment
    jobs: int  # processes to run at once
    forgives_bad_frees: bool  # it only logs them, so the recorder must say who made them
    recorder: str  # the name of its file, or empty where there is none
    preloads: bool  # libraries can be put first with LD_PRELOAD
    traces_bindings: bool  # the loader can tell which library each symbol was bound to
    sees_processes: bool  # `is_running` and `waiting` can tell
    path_separator: str
    shell_quotes: tuple[str, ...]

    def path(self, path: Path) -> str:
        """A path as the target interpreter spells it."""

    def local(self, path: str) -> str:
        """A path from the target, as this machine spells it, with forward slashes."""

    def as_on_disk(self, folder: Path, relative: str) -> str:
        """Gives a path that the loader reported the letter case that its file has."""

    def shell_variable(self, name: str) -> str:
        """Spells a variable's value for a shell line."""

    def is_running(self, pid: int, log: Path) -> bool:
        """Says whether the process that writes `log` may still be alive."""

    def waiting(self, pid: int) -> Waiting | None:
        """Describes a process that waits for a lock."""

    def work_done(self, pid: int) -> int | None:
        """A number that grows while the process computes, where the system tells."""

    def run(self, launch: Launch) -> Exit: ...


def is_recorder_off() -> bool:
    return bool(os.environ.get("COIMPORT_NO_RECORDER"))


def recorder_for(target: Target, suffix: str) -> str:
    if is_recorder_off() or not has_recorder(target):
        return ""
    return f"{target.platform}-{target.arch}{suffix}"


def controlled(variables: Mapping[str, str]) -> dict[str, str]:
    kept = {name: value for name, value in variables.items() if not _UNCONTROLLED.fullmatch(name)}
    return kept | {"PYTHONHASHSEED": "0", "PYTHONUNBUFFERED": "1", "PYTHONIOENCODING": "utf-8:backslashreplace"}


@contextlib.contextmanager
def stopping_if_hung(launch: Launch, stop: Callable[[], None]) -> Iterator[threading.Event]:
    """Yields an event that is set once `stop` has been called."""
    ended, stopped = threading.Event(), threading.Event()

    def look() -> None:
        while not ended.wait(_SECONDS_BETWEEN_LOOKS):
            if launch.is_hung():
                stopped.set()
                stop()
                return

    threading.Thread(target=look, daemon=True).start()
    try:
        yield stopped
    finally:
        ended.set()
