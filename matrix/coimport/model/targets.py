"""Platforms, toolchains and builds."""

import os
import sys
import sysconfig
from dataclasses import dataclass, field
from enum import StrEnum

from coimport.model.codec import ADDED


class Platform(StrEnum):
    LINUX = "linux"
    WINDOWS = "windows"
    MACOS = "macos"


class Toolchain(StrEnum):
    GCC = "gcc"
    CLANG = "clang"
    MSVC = "msvc"
    MINGW = "mingw"
    ZIG = "zig"


class Depth(StrEnum):
    """How far a result went, least first."""

    NONE = "none"
    SCANNED = "scanned"
    WINE = "wine"
    NATIVE = "native"

    @property
    def has_run(self) -> bool:
        return self in (Depth.WINE, Depth.NATIVE)


TOOLCHAINS_FOR = {
    Platform.LINUX: (Toolchain.GCC, Toolchain.CLANG),
    Platform.WINDOWS: (Toolchain.MSVC, Toolchain.MINGW),
    Platform.MACOS: (Toolchain.CLANG, Toolchain.ZIG),
}
RELEASE_TOOLCHAIN = {Platform.LINUX: Toolchain.GCC, Platform.WINDOWS: Toolchain.MSVC, Platform.MACOS: Toolchain.CLANG}
DEFAULT_ARCH = {Platform.LINUX: "x86_64", Platform.WINDOWS: "x86_64", Platform.MACOS: "arm64"}
OLDEST_MINOR = 8
NEWEST_MINOR = 15  # the newest CPython that has been released


@dataclass(frozen=True)
class Target:
    """What a wheel must fit. `arch` is spelt as `normal_arch` does, and `python` is like "3.12"."""

    platform: Platform
    arch: str
    python: str
    libc: str = field(default="", metadata=ADDED)  # "musl", "android" and so on; empty for the platform's usual one
    abi_flags: str = field(default="", metadata=ADDED)  # "t" for a free-threaded Python
    implementation: str = field(default="", metadata=ADDED)  # as in a wheel's tag, like "pp"; empty for CPython

    @property
    def is_supported(self) -> bool:
        """Whether coimport can run this Python, given the right machine."""
        major, _, minor = self.python.partition(".")
        is_cpython = not self.implementation and self.abi_flags in ("", "t")
        return is_cpython and major == "3" and int(minor) >= OLDEST_MINOR and self.libc in ("", "musl")

    @property
    def can_fork(self) -> bool:
        return self.platform is not Platform.WINDOWS

    def __str__(self) -> str:
        libc = f" with {self.libc}" if self.libc else ""
        name = {"": "Python", "pp": "PyPy", "graalpy": "GraalPy"}.get(self.implementation, self.implementation)
        return f"{name} {self.python}{self.abi_flags} on {self.platform} {self.arch}{libc}"


@dataclass(frozen=True)
class Build:
    target: Target
    toolchain: Toolchain
    identifier: str = field(default="", metadata=ADDED)  # where it does not follow from the target, as for PyPy

    @property
    def wheel_id(self) -> str:
        """cibuildwheel's identifier for the same wheel."""
        target, arch = self.target, self.target.arch
        system = {
            Platform.LINUX: f"{target.libc or 'many'}linux_{arch}",
            Platform.WINDOWS: {"x86_64": "win_amd64", "x86": "win32"}.get(arch, f"win_{arch}"),
            Platform.MACOS: f"macosx_{arch}",
        }[target.platform]
        return self.identifier or f"cp{target.python.replace('.', '')}{target.abi_flags}-{system}"

    @property
    def id(self) -> str:
        return f"{self.wheel_id}-{self.toolchain}"

    @property
    def is_release(self) -> bool:
        return self.toolchain is RELEASE_TOOLCHAIN[self.target.platform]


def has_recorder(target: Target) -> bool:
    """Says whether coimport ships a recorder for it."""
    shipped = ((Platform.LINUX, "x86_64"), (Platform.LINUX, "aarch64"), (Platform.WINDOWS, "x86_64"))
    return (target.platform, target.arch) in shipped and not target.libc


def normal_arch(system: Platform, machine: str) -> str:
    """`x86_64` everywhere; `aarch64` and `i686` on Linux are `arm64` and `x86` elsewhere."""
    machine = machine.lower()
    if machine in ("arm64", "aarch64"):
        return "aarch64" if system is Platform.LINUX else "arm64"
    if machine in ("x86", "win32", "i386", "i686"):
        return "i686" if system is Platform.LINUX else "x86"
    return "x86_64" if machine in ("amd64", "x64") else machine


def host_target() -> Target:
    system = {"win32": Platform.WINDOWS, "darwin": Platform.MACOS}.get(sys.platform, Platform.LINUX)
    if sys.platform == "win32":  # platform.machine() would name the CPU, even to an emulated interpreter
        machine = sysconfig.get_platform().removeprefix("win-")
    else:
        machine = os.uname().machine
    return Target(
        system,
        normal_arch(system, machine),
        f"{sys.version_info[0]}.{sys.version_info[1]}",
        libc="musl" if "musl" in (sysconfig.get_config_var("HOST_GNU_TYPE") or "") else "",
        abi_flags="t" if sysconfig.get_config_var("Py_GIL_DISABLED") else "",
    )
