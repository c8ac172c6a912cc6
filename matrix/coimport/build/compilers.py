"""Finds GCC, Clang and MinGW."""

import functools
import os
import shlex
import shutil
from collections.abc import Sequence
from dataclasses import dataclass

from coimport.errors import MissingToolError
from coimport.model.targets import Platform, Toolchain, host_target
from coimport.support.processes import run_process

_PREFIX = "x86_64-w64-mingw32-"
# Debian's default MinGW has no std::mutex, which pybind11 needs; its "-posix" twin has.
_CROSS_MINGW = ((f"{_PREFIX}gcc-posix", f"{_PREFIX}g++-posix"), (f"{_PREFIX}gcc", f"{_PREFIX}g++"))
_NAMES = {Toolchain.GCC: ("gcc", "g++"), Toolchain.CLANG: ("clang", "clang++"), Toolchain.MINGW: ("gcc", "g++")}
_HOW_TO_ADD = {
    (Platform.LINUX, Toolchain.GCC): "sudo apt-get install g++",
    (Platform.LINUX, Toolchain.CLANG): "sudo apt-get install clang",
    (Platform.LINUX, Toolchain.MINGW): "sudo apt-get install g++-mingw-w64-x86-64-posix",
    (Platform.MACOS, Toolchain.CLANG): "xcode-select --install",
    (Platform.MACOS, Toolchain.GCC): "brew install gcc, and set CC and CXX to its compilers",
    (Platform.MACOS, Toolchain.MINGW): "brew install mingw-w64",
    (Platform.WINDOWS, Toolchain.MINGW): "choco install mingw",
}


@dataclass(frozen=True)
class Compilers:
    c: str  # command lines, as CC and CXX take them
    cxx: str


def find_compilers(toolchain: Toolchain) -> Compilers:
    """Finds the toolchain's compilers. The user's CC and CXX stand, unless they are plainly another toolchain's."""
    host = host_target().platform
    if toolchain is Toolchain.MINGW and host is not Platform.WINDOWS:
        return _first_installed(_CROSS_MINGW, toolchain, host)
    c, cxx = _NAMES[toolchain]
    users_c, users_cxx = os.environ.get("CC"), os.environ.get("CXX")
    if not users_cxx:
        return Compilers(users_c or c, _first_installed([(c, cxx)], toolchain, host).cxx)
    if not shutil.which(command_words(users_cxx)[0]):
        raise MissingToolError(f"the compiler in CXX, {users_cxx}, is not installed", "Fix CXX, or unset it.")
    if toolchain_of(users_cxx) in (None, toolchain):
        return Compilers(users_c or c, users_cxx)
    return _first_installed([(c, cxx)], toolchain, host)


def _first_installed(pairs: Sequence[tuple[str, str]], toolchain: Toolchain, host: Platform) -> Compilers:
    for c, cxx in pairs:
        if shutil.which(c) and shutil.which(cxx) and toolchain_of(cxx) in (None, toolchain):
            return Compilers(c, cxx)
    how = _HOW_TO_ADD.get((host, toolchain))
    hint = f"Run: {how}" if how else "Choose another --toolchain."
    raise MissingToolError(f"the {toolchain} C++ compiler, {pairs[0][1]}, is not installed", hint)


def toolchain_in_variables() -> Toolchain | None:
    chosen = os.environ.get("CXX")
    return toolchain_of(chosen) if chosen else None


def toolchain_of(command: str) -> Toolchain | None:
    banner = _version_of(command, shutil.which(command_words(command)[0])).lower()
    if "clang" in banner:
        return Toolchain.CLANG
    if "free software foundation" not in banner:
        return None
    return Toolchain.MINGW if "mingw" in banner or os.name == "nt" else Toolchain.GCC


@functools.cache
def _version_of(command: str, program: str | None) -> str:
    return run_process([*command_words(command), "--version"], timeout=60).output if program else ""


def command_words(command: str) -> list[str]:
    if shutil.which(command):  # a path with a space in it
        return [command]
    try:
        return [word.strip('"') for word in shlex.split(command, posix=os.name != "nt")] or [command]
    except ValueError:
        return [command]
