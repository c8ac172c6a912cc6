"""Which of a user's wheels fit a target."""

from collections import Counter
from collections.abc import Sequence
from pathlib import Path

from packaging.tags import Tag
from packaging.utils import InvalidWheelFilename, parse_wheel_filename

from coimport.errors import UsageError
from coimport.install.resolve import name_of
from coimport.model.targets import Platform, Target

_PREFIXES = {
    Platform.LINUX: ("manylinux", "linux", "musllinux"),
    Platform.WINDOWS: ("win",),
    Platform.MACOS: ("macosx",),
}
_ARCHS = {"x86_64": ("x86_64", "amd64", "universal2", "intel"), "arm64": ("arm64", "universal2")}


def fitting_wheels(wheels: Sequence[Path], target: Target) -> list[Path]:
    """One wheel for each distribution. A folder may also hold its wheels for other targets."""
    fitting = [wheel for wheel in wheels if any(_fits(tag, target) for tag in tags_of(wheel))]
    fitting = [wheel for wheel in fitting if "musllinux" not in wheel.name or _is_only(wheel, fitting)]
    counts = Counter(name_of(str(wheel)) for wheel in fitting)
    for wheel in wheels:
        if not (count := counts[name_of(str(wheel))]):
            raise UsageError(f"{wheel.name} is not for {target}", "Pass the --platform and --python that it is for.")
        if count > 1:
            raise UsageError(f"{count} wheels of {name_of(str(wheel))} fit {target}", "Name the one to test.")
    return fitting


def tags_of(wheel: Path) -> frozenset[Tag]:
    try:
        return parse_wheel_filename(wheel.name)[3]
    except (InvalidWheelFilename, ValueError) as error:
        raise UsageError(f"{wheel.name} is not a wheel's name", "Give the file the name it was built with.") from error


def _is_only(wheel: Path, wheels: Sequence[Path]) -> bool:
    return sum(name_of(str(each)) == name_of(str(wheel)) for each in wheels) == 1


def _fits(tag: Tag, target: Target) -> bool:
    archs = _ARCHS.get(target.arch, (target.arch,))
    if tag.platform != "any" and not (
        tag.platform.startswith(_PREFIXES[target.platform]) and tag.platform.endswith(archs)
    ):
        return False
    kind, major, minor = tag.interpreter[:2], tag.interpreter[2:3], tag.interpreter[3:]
    if kind not in ("cp", "py") or major != "3" or not (minor or "0").isdigit():
        return False
    wanted = int(target.python.partition(".")[2])
    if tag.abi == "abi3" or kind == "py":
        return int(minor or 0) <= wanted
    return minor == str(wanted) and tag.abi in ("none", tag.interpreter)
