"""What a wheel's file name promises: which systems, CPUs and Pythons."""

import re
from dataclasses import dataclass

from coimport.model.targets import Platform

_PLATFORM_TAG = re.compile(r"(manylinux|musllinux|linux|win|macosx)(1|2010|2014|_\d+_\d+)?_(\w+)")
_SYSTEMS = {"win": Platform.WINDOWS, "macosx": Platform.MACOS}
_OLD_GLIBC_NAMES = {"1": "_2_5", "2010": "_2_12", "2014": "_2_17"}
# The tag's word, where the readers of binaries spell it otherwise.
_CPUS = {"amd64": ("x86_64",), "armv6l": ("armv7l",), "universal2": ("x86_64", "arm64"), "intel": ("x86_64",)}
_LAST_MINOR = 40


@dataclass(frozen=True)
class PlatformTag:
    text: str
    system: Platform
    family: str  # "manylinux", "musllinux", "linux", "win" or "macosx"
    version: tuple[int, ...]  # of glibc, musl or macOS
    cpus: tuple[str, ...]


@dataclass(frozen=True)
class WheelTags:
    is_any: bool
    platforms: tuple[PlatformTag, ...]  # oldest first, without Android, iOS, Pyodide and the like
    implementation: str  # "cp" for a wheel that CPython installs, else like "pp"
    abis: frozenset[str]
    minors: tuple[int, ...]  # of each Python 3 that would install it
    is_open_ended: bool  # Pythons that are not out yet would install it too

    @property
    def is_free_threaded(self) -> bool:
        return all(abi.endswith("t") for abi in self.abis)


def read_tags(file_name: str, requires_python: str = "") -> WheelTags:
    """Parse a wheel's file name. Raises ValueError if it is not one."""
    from packaging.utils import parse_wheel_filename  # slower to import than a warm scan is to run

    tags = parse_wheel_filename(file_name)[3]
    platforms = []
    for text in sorted({tag.platform for tag in tags}):
        if platform := _platform_tag(text):
            platforms.append(platform)
    platforms.sort(key=lambda platform: (not platform.version, platform.version))

    claimed: set[int] = set()
    for tag in tags:
        claimed.update(_minors(tag.interpreter, tag.abi))
    minors = _admitted(sorted(claimed), requires_python)
    implementation = min(tag.interpreter for tag in tags)[:2]
    return WheelTags(
        is_any=any(tag.platform == "any" for tag in tags),
        platforms=tuple(platforms),
        implementation="cp" if implementation == "py" else implementation,
        abis=frozenset(tag.abi for tag in tags),
        minors=minors,
        is_open_ended=_LAST_MINOR in minors,
    )


def _platform_tag(text: str) -> PlatformTag | None:
    match = _PLATFORM_TAG.fullmatch("win_x86" if text == "win32" else text)
    if not match:
        return None
    family, version, cpu = match.groups("")
    numbers = _OLD_GLIBC_NAMES.get(version, version).split("_")[1:]
    system = _SYSTEMS.get(family, Platform.LINUX)
    return PlatformTag(text, system, family, tuple(map(int, numbers)), _CPUS.get(cpu, (cpu,)))


def _minors(interpreter: str, abi: str) -> range:
    match = re.fullmatch(r"([a-z]+)3(\d{0,2})", interpreter)
    if not match:
        return range(0)
    first = int(match[2] or 0)
    if match[1] == "py" or abi.startswith("abi3"):
        return range(first, _LAST_MINOR + 1)
    return range(first, first + 1)


def _admitted(minors: list[int], requires_python: str) -> tuple[int, ...]:
    from packaging.specifiers import InvalidSpecifier, SpecifierSet

    try:
        allowed = SpecifierSet(requires_python)
    except InvalidSpecifier:  # installers ignore it too
        return tuple(minors)
    return tuple(minor for minor in minors if f"3.{minor}.0" in allowed or f"3.{minor}.99" in allowed)
