"""Leaves traces of how a process and its children end, which need no signal handler. For POSIX systems."""

from __future__ import annotations

import ctypes
import faulthandler
import os
import sys
from ctypes import c_int, c_size_t, c_void_p

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import Any

    from coimport.probe.standalone.event_log import EventLog

SIGTRAP = 5
LONGEST_PATH = 4096


class LastMarker:
    """A file that the process's last exit handler deletes. If it stays, the process did not finish."""

    def __init__(self, log: EventLog, libc: Any, has_recorder: bool) -> None:
        self.log, self.libc, self.has_recorder = log, libc, has_recorder
        # The name must outlive Python, and a fork must be able to change it.
        self.name = ctypes.CFUNCTYPE(c_void_p, c_size_t)(("malloc", self.libc))(LONGEST_PATH)
        self.place()
        if not has_recorder:  # which deletes the file itself
            register = ctypes.CFUNCTYPE(c_int, c_void_p, c_void_p, c_void_p)(("__cxa_atexit", self.libc))
            register(self.libc.unlink, self.name, None)  # first in, so last out
        Watched("_exit", before=self.remove)
        for name in ("execv", "execve"):
            Watched(name, before=self.remove, on_error=self.create)
        Watched("kill", before=self.tell_of_kill)
        Watched("killpg", before=self.tell_of_killpg)
        for name in ("wait", "waitpid", "wait3", "wait4"):
            Watched(name, after=self.tell_of_status)

    def place(self) -> None:
        """Starts on this process's own log: at start-up, and again in a fork."""
        path = os.fsencode(self.log.path + ".unfinished")[: LONGEST_PATH - 1]
        ctypes.memmove(self.name, path + b"\0", len(path) + 1)
        self.log("group", group=os.getpgrp())
        try:
            self.create()
            if self.has_recorder:
                return
            # A trap is how a failed assertion ends on Apple silicon, and faulthandler takes it only when asked.
            traps = os.open(self.log.path + ".trap", os.O_WRONLY | os.O_CREAT | os.O_APPEND)
        except OSError:  # the log has said so
            return
        faulthandler.register(SIGTRAP, traps, chain=True)

    def place_in_fork(self) -> None:
        self.place()
        frame: Any = sys._getframe()
        while frame and frame.f_code.co_filename.startswith(os.path.dirname(__file__)):
            frame = frame.f_back
        if frame and frame.f_globals.get("__name__") == "subprocess":  # it runs a preexec_fn, and then a native exec
            self.remove()

    def create(self) -> None:
        os.close(os.open(self.log.path + ".unfinished", os.O_WRONLY | os.O_CREAT))

    def remove(self, *_: object) -> None:
        self.libc.unlink(c_void_p(self.name))

    def tell_of_kill(self, pid: int, number: int) -> None:
        if number:
            self.log("signalled", target=int(pid) or -os.getpgrp(), signal=int(number))

    def tell_of_killpg(self, group: int, number: int) -> None:
        self.tell_of_kill(-group, number)

    def tell_of_status(self, result: tuple[int, ...]) -> None:
        pid, status = result[:2]
        if pid and os.WIFSIGNALED(status):
            self.log("reaped", pid=pid, signal=os.WTERMSIG(status))
        elif pid and os.WIFEXITED(status):
            self.log("reaped", pid=pid, signal=0)


class Watched:
    """Takes the place of a function in `os`. Like a built-in one, it pickles by name and never becomes a method."""

    def __init__(self, name: str, before: Any = None, after: Any = None, on_error: Any = None) -> None:
        self.real, self.before, self.after, self.on_error = getattr(os, name), before, after, on_error
        self.__module__, self.__name__, self.__qualname__ = "os", name, name
        setattr(os, name, self)
        if self.real in os.supports_fd:
            os.supports_fd.add(self)

    def __call__(self, *arguments: Any, **options: Any) -> Any:
        self.tell(self.before, *arguments)
        try:
            result = self.real(*arguments, **options)
        except BaseException:
            self.tell(self.on_error)
            raise
        self.tell(self.after, result)
        return result

    def __reduce__(self) -> str:
        return self.__name__

    def tell(self, listener: Any, *arguments: Any) -> None:
        try:
            if listener:
                listener(*arguments)
        except Exception:  # wrong arguments, or a call so late in finalization that the log's module is gone
            pass
