"""More cells, beside the older releases in each peer's range."""

import contextlib
import itertools
from collections.abc import Iterator, Sequence
from dataclasses import replace

from packaging.requirements import Requirement
from packaging.version import Version

from coimport.config.peers import exact_version, is_wheel_path, peer_name
from coimport.errors import NoWheelError
from coimport.install.release_day import caps_of_release_day
from coimport.install.releases import releases_of
from coimport.install.resolve import resolve
from coimport.model.config import PeerVersions, Project
from coimport.model.plans import Cell, Peer
from coimport.model.targets import Target
from coimport.plan.locking import lock_peers
from coimport.plan.pins import installable
from coimport.plan.runners import has_runner
from coimport.plan.wanted import profiles_of, ranges_on, variant


class VersionChooser:
    """`dependencies` are the subjects' own."""

    def __init__(self, project: Project, dependencies: Sequence[str]) -> None:
        self.project, self.dependencies, self.profiles = project, dependencies, profiles_of(project)

    def lock(self, wanted: Cell) -> tuple[Peer, ...]:
        """With `peer-versions`, a peer that is held below its newest release gets the dependencies of its day."""
        peers = lock_peers(wanted.peers, wanted.target, self.project.root, self.dependencies)
        if not self.project.config.peer_versions:
            return peers
        caps: list[str] = []
        for asked, peer in zip(wanted.peers, peers, strict=True):
            if not peer.absent and _has_upper_bound(asked.install[0]):
                present = [each for each, locked in zip(wanted.peers, peers, strict=True) if not locked.absent]
                caps += self._that_fit(caps_of_release_day(asked.install, wanted.target), present, wanted.target, caps)
        return (
            lock_peers(wanted.peers, wanted.target, self.project.root, [*self.dependencies, *caps]) if caps else peers
        )

    def variants(self, wanted: Cell, locked: Cell) -> Iterator[Cell]:
        """One peer at a time. A release that cannot be installed with the rest gives way to its neighbour."""
        choice = self.project.config.peer_versions
        if choice not in (PeerVersions.ENDS, PeerVersions.MINORS) or wanted.variant_of:
            return
        if wanted.discovered and not has_runner(wanted.target):
            return
        tested = {peer.name: exact_version(peer.install[0]) for peer in locked.peers if not peer.absent}
        for entry in ranges_on(wanted.target, self.project.config.peers):
            if not (newest := tested.get(peer_name(entry))):
                continue
            older = [version for version in self._releases(entry, wanted.target) if version < newest]
            for candidates in [older] if choice is PeerVersions.ENDS else _minor_series(older, newest):
                cells = (variant(wanted, entry, version, self.profiles) for version in candidates)
                for cell in itertools.islice((each for each in cells if self._installs(each, set(tested))), 1):
                    yield replace(cell, peers=self.lock(cell))

    def _releases(self, entry: str, target: Target) -> list[Version]:
        specifier, names = Requirement(entry).specifier, self.profiles.wheels_behind(peer_name(entry))
        return sorted({version for name in names for version in releases_of(f"{name}{specifier}", target)})

    def _installs(self, cell: Cell, present: set[str]) -> bool:
        return self._resolves([peer for peer in cell.peers if peer.name in present], cell.target, ())

    def _that_fit(self, caps: list[str], peers: Sequence[Peer], target: Target, known: list[str]) -> list[str]:
        """The subjects and the other peers may need a later version of some of them."""
        if not caps or self._resolves(peers, target, [*known, *caps]):
            return caps
        fitting: list[str] = []
        for cap in caps:
            fitting += [cap] if self._resolves(peers, target, [*known, *fitting, cap]) else []
        return fitting

    def _resolves(self, peers: Sequence[Peer], target: Target, caps: Sequence[str]) -> bool:
        with contextlib.suppress(NoWheelError):
            resolve([*installable(peers, self.project.root), *self.dependencies, *caps], target)
            return True
        return False


def _has_upper_bound(entry: str) -> bool:
    return not is_wheel_path(entry) and any(each.operator[0] in "<=~" for each in Requirement(entry).specifier)


def _minor_series(versions: Sequence[Version], newest: Version) -> list[list[Version]]:
    """Each with its last release first."""
    groups = itertools.groupby(versions, lambda version: (version.major, version.minor))
    return [list(members)[::-1] for series, members in groups if series != (newest.major, newest.minor)]
