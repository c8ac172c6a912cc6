"""The build behind a wheel's tags, or behind one of cibuildwheel's identifiers."""

import re
from collections.abc import Iterable
from dataclasses import replace

from packaging.tags import Tag

from coimport.model.targets import RELEASE_TOOLCHAIN, Build, Platform, Target, normal_arch
from coimport.plan.runners import has_runner

_SYSTEMS = {"linux": Platform.LINUX, "win": Platform.WINDOWS, "macosx": Platform.MACOS}
_PLATFORM_TAG = re.compile(r"(many|musl)?(linux|win|macosx)(?:1|2010|2014|_\d+_\d+)?_(\w+)")
_INTERPRETER = re.compile(r"(.*?)(\d?)(\d{0,2})")


def build_named(identifier: str) -> Build:
    python, _, platform = identifier.partition("-")
    interpreter = re.sub(r"^gp", "graalpy", python.partition("_")[0].removesuffix("t"))
    build = _build_of(Tag(interpreter, python, platform))
    return replace(build, identifier=identifier) if build.wheel_id != identifier else build


def build_tagged(tags: Iterable[Tag]) -> tuple[Build, Tag]:
    """Of a wheel's several tags, the one that can be tested best. A wheel for any platform is tested on Linux."""

    def merit(tag: Tag) -> tuple[bool, bool, bool, str]:
        target = _build_of(tag).target
        return has_runner(target), target.arch == "universal2", tag.abi == "abi3", str(tag)

    best = max(tags, key=merit)
    return _build_of(best), best


def _build_of(tag: Tag) -> Build:
    found = _INTERPRETER.fullmatch(tag.interpreter)
    assert found
    implementation = "" if found[1] in ("cp", "py") else found[1]
    python = f"{found[2] or 3}.{int(found[3] or (8 if found[2] == '3' else 0))}"
    flags = "" if implementation else "".join(re.findall(r"(?<=\d)[td]+", tag.abi))
    place = _PLATFORM_TAG.fullmatch({"any": "linux_x86_64", "win32": "win_x86"}.get(tag.platform, tag.platform))
    if place:
        platform, libc = _SYSTEMS[place[2]], "musl" if place[1] == "musl" else ""
        arch = normal_arch(platform, place[3])
    else:  # Android, iOS, Pyodide and the like
        platform, (libc, _, arch) = Platform.LINUX, tag.platform.partition("_")
    build = Build(Target(platform, arch, python, libc, flags, implementation), RELEASE_TOOLCHAIN[platform])
    interpreter, _, system = build.wheel_id.partition("-")
    if place and not implementation:
        return build
    return replace(
        build, identifier=f"{tag.interpreter if implementation else interpreter}-{system if place else tag.platform}"
    )
