"""Adds smaller cells for the releases that a user of one wheel can get, and that the rest of its cell rules out.

A cell installs every peer, wheel and test requirement at once, so a bound in any of them narrows what is tested.
"""

import contextlib
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import replace

from packaging.requirements import Requirement
from packaging.version import Version

from coimport.config.peers import exact_version, peer_name
from coimport.errors import NoWheelError
from coimport.install.resolve import name_of, resolve
from coimport.model.config import Project
from coimport.model.plans import Cell
from coimport.plan.peer_ranges import from_outside, without_extras
from coimport.plan.peer_versions import VersionChooser
from coimport.plan.pins import installable
from coimport.plan.runners import has_runner
from coimport.plan.wanted import applies_on, ranges_on, smaller_variant, without

Needs = Mapping[str, Sequence[str]]  # what each subject requires


def held_back_cells(wanted: Cell, locked: Sequence[Cell], chooser: VersionChooser, needs: Needs) -> list[Cell]:
    """`locked` is the cell with its pins, and then its repeats."""
    if wanted.variant_of or not has_runner(wanted.target):
        return []
    peers = [found if found.absent else peer for peer, found in zip(wanted.peers, locked[0].peers, strict=True)]
    wanted = replace(wanted, peers=tuple(peers))
    cells = {}
    for subject in needs:
        for cell in _OneWheel(subject, needs, wanted, locked, chooser).cells():
            cells[cell.id] = cell
    return list(cells.values())


class _OneWheel:
    """What a user has who installs one subject, and at most one peer that it does not require."""

    def __init__(self, subject: str, needs: Needs, wanted: Cell, locked: Sequence[Cell], whole: VersionChooser) -> None:
        self.needs, self.wanted, self.locked, self.whole = needs, wanted, locked, whole
        own = {name: needs[name] for name in _with_required_siblings(subject, needs, wanted)}
        project = _without_test_requirements(whole.project)
        self.chooser = VersionChooser(project, from_outside(own), pre=whole.pre)
        self.present = [peer.name for peer in locked[0].peers if not peer.absent]
        required = _required_on(wanted, self.chooser.dependencies)
        tools = map(name_of, whole.project.config.test_requires)
        self.others = sorted({*needs, *self.present, *tools} - {*own, *required})

    def cells(self) -> Iterator[Cell]:
        with contextlib.suppress(NoWheelError):  # the whole cell tells what cannot be installed
            yield from self.with_newer_dependencies()
        for entry in ranges_on(self.wanted.target, self.whole.project.config.peers):
            if peer_name(entry) in self.present:
                yield from self.beside_other_releases(peer_name(entry))

    def with_newer_dependencies(self) -> Iterator[Cell]:
        """Add one cell if the wheel on its own gets another release of any dependency. That cell has them all."""
        if not self.others or not self.chooser.dependencies:
            return
        cell, root = without(self.wanted, self.others), self.whole.project.root
        alone = resolve([*installable(cell.peers, root), *self.chooser.dependencies], cell.target)
        pins = installable(self.locked[0].peers, root) or resolve(self.whole.dependencies, cell.target)
        together = _versions(pins)
        for name, version in _versions(alone).items():
            if name not in self.present and together.get(name, version) != version:
                cell = smaller_variant(cell, self.needs, name, version)
                yield replace(cell, peers=self.chooser.pinned(cell, cell.varied_pin))
                return

    def beside_other_releases(self, name: str) -> Iterator[Cell]:
        others = [other for other in self.others if other != name]
        if not others:
            return
        tested = {_version_in(cell, name) for cell in self.locked}
        for cell in self.chooser.lock_with_variants(without(self.wanted, others)):
            version = _version_in(cell, name)
            if version and version not in tested:
                tested.add(version)
                yield smaller_variant(cell, self.needs, name, version)


def _with_required_siblings(subject: str, needs: Needs, cell: Cell) -> list[str]:
    names = [subject]
    if "" in needs:  # only its build knows a project's name, so nobody can tell who requires it
        return list(needs)
    for name in names:
        names += sorted(_required_on(cell, without_extras(needs[name])).intersection(needs).difference(names))
    return names


def _required_on(cell: Cell, lines: Iterable[str]) -> set[str]:
    return {name_of(line) for line in lines if applies_on(Requirement(line), cell.target)}


def _without_test_requirements(project: Project) -> Project:
    return replace(project, config=replace(project.config, test_requires=()))


def _versions(pins: Iterable[str]) -> dict[str, Version]:
    versions = {}
    for pin in pins:
        if version := exact_version(pin):
            versions[name_of(pin)] = version
    return versions


def _version_in(cell: Cell, name: str) -> Version | None:
    (peer,) = [peer for peer in cell.peers if peer.name == name]
    return None if peer.absent else exact_version(peer.install[0])
