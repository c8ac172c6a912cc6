"""An entry of `peers`: a requirement, or the path of a wheel."""

from pathlib import PureWindowsPath

from packaging.requirements import Requirement
from packaging.utils import canonicalize_name, parse_wheel_filename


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
