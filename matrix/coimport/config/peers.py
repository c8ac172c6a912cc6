"""An entry of `peers`: a requirement, or the path of a wheel."""

from pathlib import PureWindowsPath

from packaging.requirements import Requirement
from packaging.utils import canonicalize_name, parse_wheel_filename
from packaging.version import Version


def is_wheel_path(entry: str) -> bool:
    return entry.endswith(".whl") and "://" not in entry


def peer_name(entry: str) -> str:
    """The normalized distribution name. Raises ValueError for a malformed entry."""
    if is_wheel_path(entry):
        return parse_wheel_filename(PureWindowsPath(entry).name)[0]
    requirement = Requirement(entry)
    if requirement.marker:
        try:
            requirement.marker.evaluate()
        except KeyError as error:
            raise ValueError(f"A peer's marker cannot use {error}") from error
    return canonicalize_name(requirement.name)


def exact_version(entry: str) -> Version | None:
    """The version in `name==1.2`. None for a range, a URL or a wheel's path."""
    specifiers = () if is_wheel_path(entry) else Requirement(entry).specifier
    return next(
        (Version(each.version) for each in specifiers if each.operator == "==" and "*" not in each.version), None
    )
