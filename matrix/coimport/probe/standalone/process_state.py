"""Settings that one package can change for all the others. They are read around every import, so this is quick."""

from __future__ import annotations

import ctypes
import os
import sys
from ctypes import c_char_p, c_int, c_void_p

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import Any

    from coimport.probe.standalone.float_modes import FloatModes
    from coimport.probe.standalone.process_view import MACOS, WINDOWS, WORD, ProcessView, function
else:
    from float_modes import FloatModes
    from process_view import MACOS, WINDOWS, WORD, function

signals: Any = sys.modules["_signal"] if "_signal" in sys.modules else __import__("_signal")
NAMES = ("INT", "TERM", "HUP", "QUIT", "PIPE", "CHLD", "ALRM", "USR1", "USR2", "SEGV", "BUS", "FPE", "ILL", "ABRT")
SIGNALS = {f"SIG{name}": getattr(signals, f"SIG{name}") for name in NAMES if hasattr(signals, f"SIG{name}")}
FLAGS_AT, SA_RESTART, LC_ALL = (12, 0x2, 0) if MACOS else (136, 0x10000000, 0 if WINDOWS else 6)
UNSET = "unset"


class ProcessState:
    def __init__(self, view: ProcessView) -> None:
        self.view = view
        self.float_modes = FloatModes(view)
        self.setlocale = function(
            ctypes.CDLL("ucrtbase") if WINDOWS else view.system, "setlocale", c_char_p, c_int, c_char_p
        )
        self.action = ctypes.create_string_buffer(256)
        self.folder = ctypes.create_string_buffer(65536)
        self.handlers = {0: "the default action", 1: "ignored"}
        self.variable_count = 0
        self.table: int | None = None
        self.lines: list[Any] = []
        self.parsed: dict[str, str] = {}
        if MACOS:
            self.environ = c_void_p.from_address(function(view.system, "_NSGetEnviron", c_void_p)())
        elif not WINDOWS:
            self.environ = c_void_p.in_dll(view.system, "environ")
        self.known = self.read()
        self.sign = self.quick_sign()

    def changes(self, native_code_ran: bool) -> list[tuple[str, str, str]]:
        """List each state that has changed, with its value at the last call and now."""
        if not native_code_ran and self.quick_sign() == self.sign:
            return []
        before, self.known = self.known, self.read()
        self.sign = self.quick_sign()
        if before == self.known:
            return []
        changes = []
        for state in {**before, **self.known}:
            old, new = before.get(state, UNSET), self.known.get(state, UNSET)
            if old != new:
                changes.append((state, old, new))
        return changes

    def quick_sign(self) -> object:
        """Return a value that is cheap to read, and changes with all that Python code can change."""
        variables = dict(vars(os.environ)["_data"]) if WINDOWS else self.variable_addresses()
        return variables, self.settings(), [*map(signals.getsignal, SIGNALS.values())]

    def variable_addresses(self) -> bytes:
        """The table never shrinks in place, so reading its old length is safe for as long as it has not moved."""
        table = self.environ.value
        return ctypes.string_at(table, WORD * (self.variable_count + 1)) if table and table == self.table else b""

    def read(self) -> dict[str, str]:
        state = self.settings()
        state.update((f"signal {name}", self.disposition(number)) for name, number in SIGNALS.items())
        lines = self.variables()
        if lines != self.lines:
            self.lines, self.parsed = lines, {}
            for line in lines:
                name, _, value = os.fsdecode(line).partition("=")
                if name:
                    self.parsed[f"variable {name}"] = repr(value)
        return {**state, **self.parsed}

    def settings(self) -> dict[str, str]:
        return {
            **self.float_modes.read(),
            "dlopen-flags": hex(getattr(sys, "getdlopenflags", int)()),
            "locale": (self.setlocale(LC_ALL, None) or b"").decode("latin-1"),
            "working-folder": self.working_folder(),
            "gil": "on" if getattr(sys, "_is_gil_enabled", lambda: True)() else "off",
        }

    def working_folder(self) -> str:
        """`os.getcwd` would let in a thread that waits for the GIL, and so hide a race at exit."""
        if WINDOWS:
            return os.getcwd()
        getcwd = function(self.view.system, "getcwd", c_char_p, c_void_p, ctypes.c_size_t)
        return os.fsdecode(getcwd(self.folder, len(self.folder)) or "a deleted folder")

    def variables(self) -> list[Any]:
        """As C sees them. `os.environ` misses what native code sets."""
        if WINDOWS:
            block = address = function(self.view.system, "GetEnvironmentStringsW", c_void_p)()
            lines: list[Any] = []
            while line := ctypes.wstring_at(address):
                lines.append(line)
                address += len(line.encode("utf-16-le", "surrogatepass")) + 2
            function(self.view.system, "FreeEnvironmentStringsW", c_int, c_void_p)(block)
        else:
            table, lines = ctypes.cast(self.environ, ctypes.POINTER(c_char_p)), []
            while table and (entry := table[len(lines)]) is not None:
                lines.append(entry)
            self.table, self.variable_count = self.environ.value, len(lines)
        return lines

    def disposition(self, number: int) -> str:
        in_python = signals.getsignal(number)
        name = f"the Python function {getattr(in_python, '__name__', '?')}" if callable(in_python) else ""
        if WINDOWS:
            return name or self.handlers.get(in_python, "unknown")
        function(self.view.system, "sigaction", c_int, c_int, c_void_p, c_void_p)(number, None, self.action)
        handler = c_void_p.from_buffer(self.action).value or 0
        if handler not in self.handlers:
            library = self.view.library_at(handler)
            is_pythons = library == self.view.library_at(ctypes.cast(ctypes.pythonapi.Py_IncRef, c_void_p).value or 0)
            is_recorders = "coimport-recorder" in library or library == self.view.request["recorder"]
            text = "the default action" if is_recorders else f"a handler in {os.path.basename(library)}"
            self.handlers[handler] = "" if is_pythons else text
        restarts = handler > 1 and c_int.from_buffer(self.action, FLAGS_AT).value & SA_RESTART
        return (self.handlers[handler] or name or "a handler in Python") + (" with SA_RESTART" if restarts else "")
