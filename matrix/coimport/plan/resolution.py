"""Chooses the peers' versions for one target."""

import contextlib
import itertools
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

from coimport.config.peers import is_wheel_path, peer_name
from coimport.errors import NoWheelError, UsageError
from coimport.install.resolve import name_of, resolve
from coimport.model.plans import Peer
from coimport.model.targets import DEFAULT_ARCH, NEWEST_MINOR, OLDEST_MINOR, Platform, Target
from coimport.peers.profiles import Profiles
from coimport.plan.pins import installable
from coimport.plan.wanted import peers_on
from coimport.support.files import file_sha256


def lock_peers(peers: Sequence[Peer], target: Target, root: Path, dependencies: Sequence[str]) -> tuple[Peer, ...]:
    """Pin the peers together with the subjects' own `dependencies`, so that a shared one such as numpy suits all."""
    present = [peer for peer in peers if not peer.absent]
    if not present:
        return tuple(peers)
    try:
        settled = _with_pins(present, resolve([*installable(present, root), *dependencies], target), root)
    except NoWheelError:
        settled = _lock_what_can_be(present, target, root, dependencies)
    by_name = {peer.name: peer for peer in settled}
    return tuple(by_name.get(peer.name, peer) for peer in peers)


def has_a_wheel_somewhere(name: str, entries: Sequence[str], profiles: Profiles) -> bool:
    """Ask for the usual platforms and Pythons. `entries` are the config's `peers`."""
    entries = [entry for entry in entries if peer_name(entry) == name]
    if any(map(is_wheel_path, entries)):
        return True
    likeliest_first = sorted(range(OLDEST_MINOR, NEWEST_MINOR + 1), key=lambda minor: abs(minor - 11))
    for minor, platform in itertools.product(likeliest_first, Platform):
        target = Target(platform, DEFAULT_ARCH[platform], f"3.{minor}")
        (peer,) = peers_on(target, entries, profiles)
        with contextlib.suppress(NoWheelError):
            if not peer.absent and resolve(peer.install, target, with_dependencies=False):
                return True
    return False


def _lock_what_can_be(peers: Sequence[Peer], target: Target, root: Path, dependencies: Sequence[str]) -> list[Peer]:
    """Set apart the peers that cannot be installed even alone, and pin the rest together."""
    apart, together = [], []
    for peer in peers:
        if failing := _unless_installable(peer, target, root):
            apart.append(failing)
        else:
            together.append(peer)
    if not together:
        return apart
    return apart + _with_pins(together, _resolve_together(together, target, root, dependencies), root)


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
    """Give each peer its own pins first, and then those of all the dependencies."""
    files = {peer.name: peer.install[0] for peer in peers if is_wheel_path(peer.install[0])}
    by_name = {name_of(pin): pin for pin in pins} | files
    own: dict[str, list[str]] = {}
    shared = dict(by_name)
    for peer in peers:
        own[peer.name] = [name for name in map(name_of, installable([peer], root)) if name in by_name]
        for name in own[peer.name]:
            shared.pop(name, None)
    locked = []
    for peer in peers:
        install = [by_name[name] for name in own[peer.name]] + list(shared.values())
        sha256 = file_sha256(root / files[peer.name]) if peer.name in files else ""
        locked.append(replace(peer, install=tuple(install), distributions=tuple(own[peer.name]), sha256=sha256))
    return locked
