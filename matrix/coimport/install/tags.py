"""Whether a wheel's name says that it is for a target. Pure."""

from pathlib import PureWindowsPath

from packaging.tags import compatible_tags, cpython_tags
from packaging.utils import parse_wheel_filename

from coimport.model.targets import Platform, Target


def wheel_fits(path: str, target: Target, *, or_musl: bool = False) -> bool:
    """Raises ValueError for a name that is no wheel's."""
    major, _, minor = target.python.partition(".")
    version, interpreter = (int(major), int(minor[:2])), f"{target.implementation or 'cp'}{major}{minor}"
    usable = {(tag.interpreter, tag.abi) for tag in compatible_tags(version, interpreter, ["any"])}
    if not target.implementation:
        usable |= {
            (tag.interpreter, tag.abi) for tag in cpython_tags(version, [interpreter + target.abi_flags], ["any"])
        }
    systems, archs = {
        Platform.LINUX: (("linux", f"{target.libc or 'many'}linux", *["musllinux"] * or_musl), (target.arch,)),
        Platform.WINDOWS: (("win",), ({"x86_64": "amd64", "x86": "win32"}.get(target.arch, target.arch),)),
        Platform.MACOS: (("macosx",), (target.arch, "universal2", target.arch.replace("x86_64", "intel"))),
    }[target.platform]
    return any(
        ((tag.interpreter, tag.abi) in usable or (target.implementation and tag.interpreter == interpreter))
        and (tag.platform == "any" or (tag.platform.startswith(systems) and tag.platform.endswith(archs)))
        for tag in parse_wheel_filename(PureWindowsPath(path).name)[3]
    )
