"""Chooses the peers' versions for one target."""

import contextlib
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

from coimport.config.peers import is_wheel_path, peer_name
from coimport.errors import NoWheelError, UsageError
from coimport.install.resolve import name_of, resolve
from coimport.model.plans import Peer
from coimport.model.targets import DEFAULT_ARCH, OLDEST_MINOR, Platform, Target
from coimport.peers.profiles import Profiles
from coimport.plan.pins import installable
from coimport.plan.wanted import peers_on
from coimport.support.files import file_sha256


def lock_peers(peers: Sequence[Peer], target: Target, root: Path, dependencies: Sequence[str]) -> tuple[Peer, ...]:
    """`dependencies` are the subjects' own, so that a shared one such as numpy gets a version that suits them too."""
    present = [peer for peer in peers if not peer.absent]
    apart: list[Peer] = []
    try:
        pins = resolve([*installable(present, root), *dependencies], target) if present else ()
    except NoWheelError:
        apart = [found for peer in present if (found := _unless_installable(peer, target, root))]
        present = [peer for peer in present if peer.name not in {each.name for each in apart}]
        pins = _resolve_together(present, target, root, dependencies) if present else ()
    locked = {peer.name: peer for peer in (*apart, *_with_pins(present, pins, root))}
    return tuple(locked.get(peer.name, peer) for peer in peers)


def has_a_wheel_somewhere(name: str, entries: Sequence[str], profiles: Profiles) -> bool:
    """For one of the usual platforms and Pythons. `entries` are the config's `peers`."""
    entries = [entry for entry in entries if peer_name(entry) == name]
    if any(map(is_wheel_path, entries)):
        return True
    minors = sorted(range(OLDEST_MINOR, 15), key=lambda minor: abs(minor - 11))
    for target in (Target(each, DEFAULT_ARCH[each], f"3.{minor}") for minor in minors for each in Platform):
        (peer,) = peers_on(target, entries, profiles)
        with contextlib.suppress(NoWheelError):
            if not peer.absent and resolve(peer.install, target, with_dependencies=False):
                return True
    return False


def _unless_installable(peer: Peer, target: Target, root: Path) -> Peer | None:
    requirements = installable([peer], root)
    with contextlib.suppress(NoWheelError):
        resolve(requirements, target)
        return None
    try:
        pins = resolve(requirements, target, with_dependencies=False)
    except NoWheelError:
        return Peer(peer.name, absent=f"the index has no wheel of {', '.join(peer.install)} for {target}")
    # It has a wheel, so it is not absent. The cell will fail to install its dependencies, and say which.
    return _with_pins([peer], pins, root)[0]


def _resolve_together(peers: list[Peer], target: Target, root: Path, dependencies: Sequence[str]) -> tuple[str, ...]:
    requirements = installable(peers, root)
    # A subject whose own dependencies do not fit leaves only this target's cells incomplete, when it is installed.
    with contextlib.suppress(NoWheelError):
        if dependencies:
            return resolve([*requirements, *dependencies], target)
    try:
        return resolve(requirements, target)
    except NoWheelError as error:
        raise UsageError(
            f"the peers {', '.join(peer.name for peer in peers)} cannot be installed together for {target}",
            "Each has a wheel, but their requirements conflict. Loosen a version in `peers`, or drop a peer.",
            error.output,
        ) from error


def _with_pins(peers: Sequence[Peer], pins: Sequence[str], root: Path) -> list[Peer]:
    by_name = {name_of(pin): pin for pin in pins}
    files = {peer.name: peer.install[0] for peer in peers if is_wheel_path(peer.install[0])}
    by_name |= files
    own = {peer.name: [name for name in map(name_of, installable([peer], root)) if name in by_name] for peer in peers}
    shared = [pin for name, pin in by_name.items() if not any(name in names for names in own.values())]
    return [
        replace(
            peer,
            install=(*(by_name[name] for name in own[peer.name]), *shared),
            distributions=tuple(own[peer.name]),
            sha256=file_sha256(root / files[peer.name]) if peer.name in files else "",
        )
        for peer in peers
    ]
