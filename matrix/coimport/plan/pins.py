"""The entries of a locked peer's `install`: exact pins, and wheel files."""

import os
from collections.abc import Iterable
from pathlib import Path

from packaging.requirements import InvalidRequirement, Requirement

from coimport.config.peers import exact_version, is_wheel_path, peer_name
from coimport.model.plans import Peer


def installable(peers: Iterable[Peer], root: Path) -> tuple[str, ...]:
    """List what to install for these peers together, with wheel files as absolute paths."""
    entries = dict.fromkeys(entry for peer in peers for entry in peer.install)
    return tuple(os.path.abspath(root / entry) if is_wheel_path(entry) else entry for entry in entries)


def meets(pin: str, wanted: str) -> bool:
    """Tell whether `pin` is one exact choice for the requirement `wanted`."""
    if is_wheel_path(wanted) or is_wheel_path(pin):
        return pin == wanted
    try:
        chosen, requirement = Requirement(pin), Requirement(wanted)
    except InvalidRequirement:
        return False
    if peer_name(pin) != peer_name(wanted):
        return False
    if requirement.url or chosen.url:
        return bool(requirement.url and chosen.url)
    exact = exact_version(pin)
    return exact is not None and requirement.specifier.contains(exact, prereleases=True)
