"""Finds GCC, Clang and MinGW."""

import functools
import os
import shlex
import shutil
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
    """The user's CC and CXX stand, unless they are plainly another toolchain's."""
    host = host_target().platform
    is_cross = toolchain is Toolchain.MINGW and host is not Platform.WINDOWS
    pairs = _CROSS_MINGW if is_cross else (_NAMES[toolchain],)
    if (chosen := os.environ.get("CXX")) and not is_cross:
        if not shutil.which(command_words(chosen)[0]):
            raise MissingToolError(f"the compiler in CXX, {chosen}, is not installed", "Fix CXX, or unset it.")
        if toolchain_of(chosen) in (None, toolchain):
            return Compilers(os.environ.get("CC") or pairs[0][0], chosen)
    for c, cxx in pairs:
        if shutil.which(c) and shutil.which(cxx) and toolchain_of(cxx) in (None, toolchain):
            return Compilers(c if is_cross or chosen else os.environ.get("CC") or c, cxx)
    how = _HOW_TO_ADD.get((host, toolchain))
    hint = f"Run: {how}" if how else "Choose another --toolchain."
    raise MissingToolError(f"the {toolchain} C++ compiler, {pairs[0][1]}, is not installed", hint)


def toolchain_in_variables() -> Toolchain | None:
    return toolchain_of(chosen) if (chosen := os.environ.get("CXX")) else None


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
