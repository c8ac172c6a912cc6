"""Turns C++ symbols into readable names, with what the compiler's platform has."""

from __future__ import annotations

import ctypes
import shutil
import subprocess
import sys
from collections.abc import Sequence

_LONGEST_NAME = 16384


def demangle(symbols: Sequence[str]) -> list[str]:
    """Make the symbols readable. They come back in no particular order."""
    microsoft = [symbol for symbol in symbols if symbol.startswith("?")]
    itanium = [symbol for symbol in symbols if symbol.startswith("_Z")]
    return _microsoft(microsoft) + _itanium(itanium)


def _itanium(symbols: Sequence[str]) -> list[str]:
    if not symbols:
        return []
    tool = shutil.which("c++filt") or shutil.which("llvm-cxxfilt") or "c++filt"
    done = subprocess.run([tool, "-n"], input="\n".join(symbols), stdout=subprocess.PIPE, text=True, check=True)
    return done.stdout.splitlines()


def _microsoft(symbols: Sequence[str]) -> list[str]:
    names: list[str] = []
    if sys.platform == "win32":
        undecorate = ctypes.WinDLL("dbghelp").UnDecorateSymbolName
        buffer = ctypes.create_string_buffer(_LONGEST_NAME)
        for symbol in symbols:
            if undecorate(symbol.encode(), buffer, _LONGEST_NAME, 0):
                names.append(buffer.value.decode("ascii", "replace"))
    return names
