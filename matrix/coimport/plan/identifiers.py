"""The build behind a wheel's tags, or behind one of cibuildwheel's identifiers."""

import re
from collections.abc import Iterable
from dataclasses import replace

from packaging.tags import Tag

from coimport.model.targets import OLDEST_MINOR, RELEASE_TOOLCHAIN, Build, Platform, Target, normal_arch
from coimport.plan.runners import has_runner

_SYSTEMS = {"linux": Platform.LINUX, "win": Platform.WINDOWS, "macosx": Platform.MACOS}
_PLATFORM_TAG = re.compile(r"(?P<libc>many|musl)?(?P<system>linux|win|macosx)(?:1|2010|2014|_\d+_\d+)?_(?P<arch>\w+)")
_USUAL_SPELLING = {"any": "linux_x86_64", "win32": "win_x86"}
_INTERPRETER = re.compile(r"(?P<name>.*?)(?P<major>\d?)(?P<minor>\d{0,2})")


def build_named(identifier: str) -> Build:
    python, _, platform = identifier.partition("-")
    interpreter = re.sub(r"^gp", "graalpy", python.partition("_")[0].removesuffix("t"))
    build = build_of(Tag(interpreter, python, platform))
    return replace(build, identifier=identifier) if build.wheel_id != identifier else build


def build_tagged(tags: Iterable[Tag]) -> tuple[Build, Tag]:
    """Choose the one of a wheel's tags that can be tested best. A wheel for any platform is tested on Linux."""

    def merit(tag: Tag) -> tuple[bool, bool, bool, str]:
        target = build_of(tag).target
        return has_runner(target), target.arch == "universal2", tag.abi == "abi3", str(tag)

    best = max(tags, key=merit)
    return build_of(best), best


def build_of(tag: Tag) -> Build:
    implementation, python, abi_flags = _python_of(tag)
    place = _PLATFORM_TAG.fullmatch(_USUAL_SPELLING.get(tag.platform, tag.platform))
    if place:
        platform = _SYSTEMS[place["system"]]
        libc = "musl" if place["libc"] == "musl" else ""
        arch = normal_arch(platform, place["arch"])
    else:  # Android, iOS, Pyodide and the like
        platform = Platform.LINUX
        libc, _, arch = tag.platform.partition("_")
    build = Build(Target(platform, arch, python, libc, abi_flags, implementation), RELEASE_TOOLCHAIN[platform])
    if place and not implementation:
        return build
    interpreter, _, system = build.wheel_id.partition("-")
    if implementation:
        interpreter = tag.interpreter
    if not place:
        system = tag.platform
    return replace(build, identifier=f"{interpreter}-{system}")


def _python_of(tag: Tag) -> tuple[str, str, str]:
    """Read a tag's implementation, version and ABI flags, as `Target` spells them."""
    found = _INTERPRETER.fullmatch(tag.interpreter)
    assert found  # every part of the pattern may be empty
    oldest_minor = OLDEST_MINOR if found["major"] == "3" else 0  # for `py3`, which names none
    python = f"{found['major'] or 3}.{int(found['minor'] or oldest_minor)}"
    if found["name"] not in ("cp", "py"):
        return found["name"], python, ""
    return "", python, "".join(re.findall(r"(?<=\d)[td]+", tag.abi))
