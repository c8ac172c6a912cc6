"""One process's log. Each event is a Python literal on a line, and the recorder appends to it as well."""

from __future__ import annotations

import ctypes
import os
import sys

UNWRITABLE = "coimport cannot write its log"
UNWRITABLE_CODE = 197
OWN_FOLDER = os.path.dirname(__file__)
LIBC = None if os.name == "nt" else ctypes.PyDLL(None)


class EventLog:
    def __init__(self, folder: str, is_essential: bool) -> None:
        """Without an essential log, going on would only make a healthy package look broken."""
        self.folder, self.is_essential = folder, is_essential
        self.start()

    def start(self) -> None:
        self.pid, self.is_broken = os.getpid(), False
        number = 0
        while os.path.exists(path := os.path.join(self.folder, f"{self.pid}-{number}.log")):
            number += 1  # after an exec, or where ids are used again
        self.path = path
        self.write(b"", os.O_CREAT)

    def __call__(self, kind: str, **fields: object) -> None:
        if os.getpid() == self.pid:  # a fork made by native code must not finish the scenario in its parent's name
            line = ascii({"kind": kind, **fields}).encode() + b"\n"
            if rest := line[append_holding_the_gil(self.path, line) :]:
                self.write(rest)

    def write(self, line: bytes, flags: int = 0) -> None:
        try:  # opened for each event, because a package may close every descriptor
            file = os.open(self.path, os.O_WRONLY | os.O_APPEND | getattr(os, "O_BINARY", 0) | flags)
            try:
                while line:
                    line = line[os.write(file, line) :]
            finally:
                os.close(file)
        except OSError as error:
            self.give_up(error)

    def give_up(self, error: OSError) -> None:
        try:
            # The log of a job that outlived coimport is gone.
            is_left_behind = not self.is_essential and isinstance(error, FileNotFoundError)
            if not self.is_broken and not is_left_behind:
                os.write(2, f"\n{UNWRITABLE}: {error.strerror}\n".encode())
        except OSError:
            pass
        self.is_broken = True
        if self.is_essential:
            os._exit(UNWRITABLE_CODE)


def append_holding_the_gil(path: str, line: bytes) -> int:
    """Return how much was written. `os.write` would let in a thread that waits for the GIL, and hide a race at exit."""
    if LIBC is None or (file := LIBC.open(os.fsencode(path), os.O_WRONLY | os.O_APPEND | os.O_CLOEXEC)) < 0:
        return 0
    written: int = LIBC.write(file, line, ctypes.c_size_t(len(line)))
    LIBC.close(file)
    return max(written, 0)


def describe(error: BaseException) -> tuple[str, str]:
    """Return its type, and its message on one line. A long message often keeps the real error for its last."""
    try:
        lines = [line.strip() for line in str(error).splitlines() if line.strip()]
    except BaseException:
        lines = []
    text = " ".join(lines) if len(lines) <= 3 else f"{lines[0]} ... {lines[-1]}"
    return type(error).__name__, text[:1000]


def facts_of(error: BaseException) -> dict[str, object]:
    """Return the error, its traceback without coimport's frames, and the files on it, innermost first."""
    import traceback

    told = traceback.TracebackException(type(error), error, error.__traceback__)
    files: list[str] = []
    cause: traceback.TracebackException | None = told
    while cause:
        cause.stack[:] = [frame for frame in cause.stack if not frame.filename.startswith((OWN_FOLDER, "<frozen "))]
        files = list(dict.fromkeys([frame.filename for frame in reversed(cause.stack)] + files))  # a recursion repeats
        cause = cause.__cause__ or (None if cause.__suppress_context__ else cause.__context__)
    return {"error": describe(error), "stack": "".join(told.format())[-20000:], "files": files[:100]}


def flush_output() -> None:
    for stream in (sys.stdout, sys.stderr):
        try:  # noqa: SIM105 (contextlib would load more into the process)
            stream.flush()
        except Exception:
            pass
