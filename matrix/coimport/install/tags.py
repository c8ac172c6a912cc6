"""Whether a wheel's name says that it is for a target. Pure."""

from pathlib import PureWindowsPath

from packaging.tags import compatible_tags, cpython_tags
from packaging.utils import parse_wheel_filename

from coimport.model.targets import Platform, Target


def wheel_fits(path: str, target: Target, *, or_musl: bool = False) -> bool:
    """Raises ValueError for a name that is no wheel's."""
    major, _, minor = target.python.partition(".")
    version, interpreter = (int(major), int(minor[:2])), f"cp{major}{minor}"
    usable = {
        (tag.interpreter, tag.abi)
        for tag in (*cpython_tags(version, [interpreter], ["any"]), *compatible_tags(version, interpreter, ["any"]))
    }
    systems, archs = {
        Platform.LINUX: (("linux", "manylinux", *["musllinux"] * or_musl), (target.arch,)),
        Platform.WINDOWS: (("win",), (target.arch.replace("x86_64", "amd64"),)),
        Platform.MACOS: (("macosx",), (target.arch, "universal2", target.arch.replace("x86_64", "intel"))),
    }[target.platform]
    return any(
        (tag.interpreter, tag.abi) in usable
        and (tag.platform == "any" or (tag.platform.startswith(systems) and tag.platform.endswith(archs)))
        for tag in parse_wheel_filename(PureWindowsPath(path).name)[3]
    )
