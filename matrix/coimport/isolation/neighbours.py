"""The other distributions that a wheel could share C++ types with: dependencies, optional ones, and peers."""

import email
import mmap
import re
import zipfile
from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path

from packaging.requirements import InvalidRequirement, Requirement
from packaging.utils import canonicalize_name

from coimport.errors import IncompleteError
from coimport.install.environments import provide_site
from coimport.install.requirements import name_of
from coimport.isolation.modules import Module
from coimport.isolation.wheel_files import info_folder
from coimport.model.binaries import Binary, Inventory
from coimport.model.targets import Target
from coimport.scan.inventory import read_environment

_SHORT_NAME = 3  # so few bytes are in every large file, unless they must stand alone


@dataclass(frozen=True)
class Neighbourhood:
    """Distributions that install together."""

    requirements: tuple[str, ...]  # besides the wheel itself
    inventory: Inventory
    holders: Mapping[str, Sequence[Binary]]  # each of the wheel's type names -> the binding binaries that hold it too


@dataclass
class Neighbours:
    found: list[Neighbourhood] = field(default_factory=list)
    unseen: list[str] = field(default_factory=list)  # the names of those that could not be installed

    @property
    def holders(self) -> dict[str, Binary]:
        first: dict[str, Binary] = {}
        for neighbourhood in self.found:
            for name, binaries in neighbourhood.holders.items():
                first.setdefault(name, binaries[0])
        return first

    @property
    def ids(self) -> set[str]:
        ids: set[str] = set()
        for neighbourhood in self.found:
            for binary in neighbourhood.inventory.binaries:
                ids.update(binary.pybind11_ids)
        return ids


def find_neighbours(
    modules: Sequence[Module], target: Target, own: Sequence[str], sets: Sequence[Sequence[str]]
) -> Neighbours:
    """Look in each of `sets` of requirements. `own` installs the wheel, for a requirement that needs it."""
    neighbours = Neighbours()
    for requirements in filter(None, sets):
        if site := _site(target, [requirements]):
            neighbours.found.append(_neighbourhood(site, requirements, modules, target))
            continue
        # One that has no wheel for this target must not hide the others.
        for requirement in requirements:
            if site := _site(target, [[requirement], [*own, requirement]]):
                neighbours.found.append(_neighbourhood(site, [requirement], modules, target))
            else:
                neighbours.unseen.append(name_of(requirement))
    for neighbourhood in neighbours.found:  # an extra that is on no index may be a peer's wheel file too
        installed = {distribution.name for distribution in neighbourhood.inventory.distributions}
        neighbours.unseen = [name for name in neighbours.unseen if name not in installed]
    return neighbours


def optional_dependencies(wheel: Path) -> list[str]:
    """List what the wheel's extras require, on any platform."""
    with zipfile.ZipFile(wheel) as archive:
        member = f"{info_folder(archive.namelist())}/METADATA"
        if member not in archive.namelist():
            return []
        metadata = email.message_from_string(archive.read(member).decode("utf-8", "replace"))
    requirements = []
    for line in metadata.get_all("Requires-Dist", ()):
        try:
            requirement = Requirement(" ".join(line.split()))
        except InvalidRequirement:  # no installer would take it either
            continue
        is_optional = re.search(r"\bextra\b", str(requirement.marker))
        if is_optional and canonicalize_name(requirement.name) != name_of(str(wheel.absolute())):
            requirement.marker = None
            requirements.append(str(requirement))
    return list(dict.fromkeys(requirements))


def _site(target: Target, choices: Sequence[Sequence[str]]) -> Path | None:
    """Unpack the first of `choices` that can be installed."""
    for requirements in choices:
        try:
            return provide_site(target, requirements)
        except IncompleteError:
            continue
    return None


def _neighbourhood(site: Path, requirements: Sequence[str], modules: Sequence[Module], target: Target) -> Neighbourhood:
    own = modules[0].binary.distribution
    installed = read_environment([site], target.platform)
    binaries = tuple(binary for binary in installed.binaries if binary.distribution != own)
    names = sorted(frozenset().union(*(module.types for module in modules)))
    holders = defaultdict(list)
    for binary in binaries:
        if binary.pybind11_ids or binary.uses_nanobind:
            for name in _names_in(site / binary.path, names):
                holders[name].append(binary)
    others = tuple(requirement for requirement in requirements if name_of(requirement) != own)
    return Neighbourhood(others, Inventory(installed.distributions, binaries), dict(holders))


def _names_in(path: Path, names: Sequence[str]) -> Iterator[str]:
    with path.open("rb") as file, mmap.mmap(file.fileno(), 0, access=mmap.ACCESS_READ) as data:
        for name in names:
            text = f"\0{name}\0" if len(name) <= _SHORT_NAME else f"{name}\0"
            if data.find(text.encode()) >= 0:
                yield name
