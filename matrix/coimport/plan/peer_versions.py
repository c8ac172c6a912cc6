"""Pins one cell's peers, and repeats the cell beside the older releases in each peer's range."""

import itertools
from collections.abc import Sequence
from dataclasses import replace

from packaging.requirements import Requirement
from packaging.version import Version

from coimport.config.peers import exact_version, is_wheel_path, peer_name
from coimport.errors import NoWheelError
from coimport.install.release_day import caps_of_release_day
from coimport.install.releases import releases_of
from coimport.install.resolve import resolve
from coimport.model.config import PeerVersions, Project
from coimport.model.plans import Cell, ExtraRange, Peer
from coimport.model.targets import Target
from coimport.plan.peer_ranges import has_lower_bound, ranges_of_extras, ranges_to_span, without_extras
from coimport.plan.pins import installable
from coimport.plan.resolution import lock_peers
from coimport.plan.runners import has_runner
from coimport.plan.wanted import profiles_of, ranges_on, variant


class VersionChooser:
    """`dependencies` are the subjects' own. With `pre`, cells are repeated beside the peers' pre-releases too."""

    def __init__(self, project: Project, dependencies: Sequence[str], *, pre: bool = False) -> None:
        self.project = project
        self.declared, self.dependencies = dependencies, without_extras(dependencies)
        self.profiles = profiles_of(project)
        self.pre = pre
        self._company: dict[Target, list[str]] = {}  # what else the cell installs, as far as that has wheels

    def lock_with_variants(self, wanted: Cell) -> list[Cell]:
        """Pin the cell's peers. Then add its repeats beside older releases, one peer at a time."""
        peers = {peer.name: peer for peer in self.lock(wanted)}
        present = {name for name, peer in peers.items() if not peer.absent}
        variants: list[Cell] = []
        for entry in ranges_to_span(wanted, self.project.config, self.declared):
            name = peer_name(entry)
            if name not in present:
                continue
            older = self._older_variants(wanted, entry, peers[name], present)
            oldest = older[0].varied_pin if older else peers[name].install[0]
            peers[name] = replace(peers[name], oldest=str(exact_version(oldest)))
            variants += older
        for entry in ranges_of_extras(wanted, self.project.config, self.declared):
            name = peer_name(entry)
            if name not in present:
                continue
            ends = self._ends(wanted, entry, peers[name], present)
            tested = ExtraRange(entry, tuple(map(str, ends)))
            peers[name] = replace(peers[name], extra_ranges=(*peers[name].extra_ranges, tested))
            variants += ends.values()
        if self.pre and not wanted.variant_of:
            for entry in ranges_on(wanted.target, self.project.config.peers):
                variants += self._prerelease_variant(wanted, entry, peers[peer_name(entry)], present)
        distinct = {cell.id: cell for cell in variants}  # ranges can share an end
        return [replace(wanted, peers=tuple(peers.values())), *distinct.values()]

    def lock(self, wanted: Cell) -> tuple[Peer, ...]:
        """Pin the cell's peers. An older release that is tested on purpose gets the dependencies of its day."""
        target, peers = wanted.target, self.pinned(wanted)
        if not self.project.config.peer_versions and not wanted.variant_of:
            return peers
        present = [peer for peer, locked in zip(wanted.peers, peers, strict=True) if not locked.absent]
        caps: list[str] = []
        for peer in present:
            if _has_upper_bound(peer.install[0]):
                caps += self._caps_that_fit(caps_of_release_day(peer.install, target), present, target, caps)
        if not caps:
            return peers
        return self.pinned(wanted, *caps)

    def pinned(self, wanted: Cell, *bounds: str) -> tuple[Peer, ...]:
        """Pin the newest releases within `bounds`, or older ones if the test requirements need that."""
        root, target = self.project.root, wanted.target
        peers = lock_peers(wanted.peers, target, root, [*self.dependencies, *bounds])
        tools, pins = self.project.config.test_requires, installable(peers, root)
        if not tools or not pins or _has_wheels([*pins, *tools], target):
            return peers
        present = [peer for peer, locked in zip(wanted.peers, peers, strict=True) if not locked.absent]
        if not _has_wheels([*installable(present, root), *self.dependencies, *bounds, *tools], target):
            return peers  # the cell will say what it cannot install
        return lock_peers(wanted.peers, target, root, [*self.dependencies, *bounds, *tools])

    def releases(self, entry: str, target: Target, *, prereleases: bool = False) -> list[Version]:
        """List the releases in the range of an entry of `peers` that have wheels for `target`, oldest first."""
        versions: set[Version] = set()
        for name in self.profiles.wheels_behind(peer_name(entry)):
            versions.update(releases_of(f"{name}{Requirement(entry).specifier}", target, prereleases=prereleases))
        return sorted(versions)

    def beside(self, wanted: Cell, entry: str, version: Version, present: set[str]) -> Cell | None:
        """Lock the cell with one release of a peer. None if that cannot be installed with the `present` peers."""
        cell = variant(wanted, entry, version, self.profiles)
        if not self._resolves([peer for peer in cell.peers if peer.name in present], cell.target, ()):
            return None
        return replace(cell, peers=self.lock(cell))

    def _older_variants(self, wanted: Cell, entry: str, locked: Peer, present: set[str]) -> list[Cell]:
        newest = exact_version(locked.install[0])
        if newest is None:
            return []
        older = [version for version in self.releases(entry, wanted.target) if version < newest]
        groups = [older]
        if self.project.config.peer_versions is PeerVersions.MINORS:
            groups = _minor_series(older, newest)
        variants = []
        for group in groups:
            for version in group:  # a release that cannot be installed gives way to its neighbour
                if cell := self.beside(wanted, entry, version, present):
                    variants.append(cell)
                    break
        return variants

    def _ends(self, wanted: Cell, entry: str, locked: Peer, present: set[str]) -> dict[Version, Cell]:
        """Repeat the cell beside the top of a range, and beside its bottom if it has a lower bound."""
        newest = exact_version(locked.install[0])
        if newest is None:
            return {}
        releases = self.releases(entry, wanted.target)
        searches = [releases] if has_lower_bound(Requirement(entry)) else []
        if newest not in releases:  # or else the cell has the top already
            searches.append(releases[::-1])
        ends = {}
        for search in searches:
            for version in search:  # a release that cannot be installed gives way to its neighbour
                if version == newest:
                    break
                if cell := self.beside(wanted, entry, version, present):
                    ends[version] = cell
                    break
        return ends

    def _prerelease_variant(self, wanted: Cell, entry: str, locked: Peer, present: set[str]) -> list[Cell]:
        """Repeat the cell beside the newest pre-release, if there is one after the release that users get today."""
        newest = None if locked.absent else exact_version(locked.install[0])
        if newest is None or not has_runner(wanted.target):
            return []
        for version in reversed(self.releases(entry, wanted.target, prereleases=True)):
            if version > newest and version.is_prerelease and (cell := self.beside(wanted, entry, version, present)):
                return [cell]
        return []

    def _caps_that_fit(self, caps: list[str], peers: Sequence[Peer], target: Target, known: list[str]) -> list[str]:
        """Drop the caps on packages of which the subjects or the other peers need a later version."""
        if not caps or self._resolves(peers, target, [*known, *caps]):
            return caps
        fitting: list[str] = []
        for cap in caps:
            if self._resolves(peers, target, [*known, *fitting, cap]):
                fitting.append(cap)
        return fitting

    def _resolves(self, peers: Sequence[Peer], target: Target, caps: Sequence[str]) -> bool:
        wanted = installable(peers, self.project.root)
        # A dependency that has only an sdist must not rule out every release. Its bound on a peer is in the range.
        if target not in self._company:
            company: list[str] = []
            for more in (self.dependencies, self.project.config.test_requires):
                if more and _has_wheels([*company, *more], target):
                    company += more
            self._company[target] = company
        return _has_wheels([*wanted, *self._company[target], *caps], target)


def _has_wheels(requirements: Sequence[str], target: Target) -> bool:
    if not requirements:
        return True
    try:
        resolve(requirements, target)
    except NoWheelError:
        return False
    return True


def _has_upper_bound(entry: str) -> bool:
    return not is_wheel_path(entry) and any(bound.operator[0] in "<=~" for bound in Requirement(entry).specifier)


def _minor_series(versions: Sequence[Version], newest: Version) -> list[list[Version]]:
    """Group the versions that are not of `newest`'s series, each group with its last release first."""
    groups = []
    for series, members in itertools.groupby(versions, lambda version: (version.major, version.minor)):
        if series != (newest.major, newest.minor):
            groups.append(list(members)[::-1])
    return groups
