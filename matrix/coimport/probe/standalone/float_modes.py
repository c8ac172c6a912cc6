"""Reads the floating-point modes of this thread. The sticky status flags are no mode, and are left out."""

from __future__ import annotations

import ctypes
import os
import sys
from ctypes import c_int, c_uint, c_void_p

TYPE_CHECKING = False
if TYPE_CHECKING:
    from coimport.probe.standalone.process_view import MACOS, WINDOWS, WORD, ProcessView, function
else:
    from process_view import MACOS, WINDOWS, WORD, function

MXCSR_AT = 4 if MACOS else 28  # in a fenv_t of x86-64, which starts with the x87 control word
X87_TRAP_MASKS, X87_PRECISION, X87_ROUNDING = 0x3F, 0x300, 0xC00
SSE_TRAP_MASKS, SSE_ROUNDING, SSE_FLUSHING = 0x1F80, 0x6000, 0x8040
WINDOWS_TRAP_MASKS = 0x1F


class FloatModes:
    def __init__(self, view: ProcessView) -> None:
        self.library = ctypes.CDLL("ucrtbase") if WINDOWS else view.system
        self.environment = ctypes.create_string_buffer(64)
        self.has_x87 = False  # on Windows its precision is no shared mode: MSVC's code has no use for it
        if sys.platform != "win32":
            self.has_x87 = os.uname().machine == "x86_64" and WORD == 8 and hasattr(self.library, "fegetenv")

    def read(self) -> dict[str, str]:
        """Give each mode's exact value, so that one package's change hides no other change of the same mode."""
        if self.has_x87:
            return self.from_registers()
        smallest, nudge = sys.float_info.min, sys.float_info.epsilon * 0.75
        modes = {
            "flush-to-zero": "on" if smallest / 2 == 0 else "off",
            "rounding-mode": f"up {1.0 + nudge > 1.0}, down {-1.0 - nudge < -1.0}",
        }
        if WINDOWS:
            control = function(self.library, "_controlfp", c_uint, c_uint, c_uint)(0, 0)
            modes["float-traps"] = hex(control & WINDOWS_TRAP_MASKS)
        return modes

    def from_registers(self) -> dict[str, str]:
        """Arithmetic would show nothing of the x87 unit, and could spring a trap that a package has set."""
        function(self.library, "fegetenv", c_int, c_void_p)(self.environment)
        x87 = ctypes.c_uint16.from_buffer(self.environment).value
        sse = c_uint.from_buffer(self.environment, MXCSR_AT).value
        if ~x87 & X87_TRAP_MASKS:  # musl and old glibc mask the traps as they read them
            function(self.library, "fesetenv", c_int, c_void_p)(self.environment)
        return {
            "flush-to-zero": hex(sse & SSE_FLUSHING),
            "rounding-mode": hex(sse & SSE_ROUNDING | x87 & X87_ROUNDING),
            "x87-precision": hex(x87 & X87_PRECISION),
            "float-traps": hex(sse & SSE_TRAP_MASKS | x87 & X87_TRAP_MASKS),
        }
