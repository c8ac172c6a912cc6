"""Which peers are tested at more than their newest release. Needs no network."""

import re
from collections.abc import Mapping, Sequence

from packaging.requirements import Requirement
from packaging.specifiers import SpecifierSet
from packaging.version import Version

from coimport.config.peers import peer_name
from coimport.config.subjects import read_subject
from coimport.install.requirements import name_of
from coimport.model.config import Config, PeerVersions, Project
from coimport.model.plans import Cell, ReleaseFile
from coimport.model.targets import Target
from coimport.plan.runners import has_runner
from coimport.plan.wanted import applies_on, ranges_on
from coimport.scan.metadata import needs_an_extra

_LOWER_BOUNDS = (">=", ">", "~=", "==")  # in a range, `==` is the one of `==2.*`
_EXTRA = re.compile(r"""\bextra\s*==\s*(["'])[^"']*\1""")


def subject_needs(project: Project, files: Sequence[ReleaseFile], cell: Cell) -> dict[str, list[str]]:
    """Map each subject of the cell to what it requires. `files` were built elsewhere, and each may require its own."""
    needs: dict[str, list[str]] = {}
    for file in files:
        if file.name in cell.wheels:
            needs.setdefault(file.distribution, []).extend(file.dependencies)
    for path in () if files else project.config.subjects:
        subject = read_subject(project.root / path)
        needs.setdefault(subject.name, []).extend(subject.dependencies)
    return needs


def subject_dependencies(project: Project, files: Sequence[ReleaseFile], cell: Cell) -> list[str]:
    return from_outside(subject_needs(project, files, cell))


def from_outside(needs: Mapping[str, Sequence[str]]) -> list[str]:
    """List what these subjects require, apart from each other."""
    requirements = []
    for lines in needs.values():
        requirements += [line for line in lines if name_of(line) not in needs]
    return list(dict.fromkeys(requirements))


def without_extras(dependencies: Sequence[str]) -> list[str]:
    return [line for line in dependencies if not needs_an_extra(line)]


def ranges_to_span(cell: Cell, config: Config, dependencies: Sequence[str]) -> list[str]:
    """List the entries of `peers` whose older releases repeat this cell, narrowed by the subjects' `dependencies`.

    By default those are the ones with a lower bound, since somebody has said that this old release is good enough.
    """
    ranges = []
    for requirement in _open_ranges(cell, config, dependencies):
        if not has_lower_bound(requirement):
            requirement.specifier &= _lowest_bound(_asked_by_extras(requirement.name, dependencies, cell.target))
        if config.peer_versions or has_lower_bound(requirement):
            ranges.append(str(requirement))
    return ranges


def ranges_of_extras(cell: Cell, config: Config, dependencies: Sequence[str]) -> list[str]:
    """List the parts of the peers' ranges that the subjects' extras ask for. A user of an extra gets the top of one."""
    ranges = []
    for requirement in _open_ranges(cell, config, dependencies):
        for specifier in _asked_by_extras(requirement.name, dependencies, cell.target):
            narrowed = Requirement(str(requirement))
            narrowed.specifier &= specifier
            ranges.append(str(narrowed))
    return list(dict.fromkeys(ranges))


def spans_a_range(cell: Cell, project: Project, files: Sequence[ReleaseFile]) -> bool:
    config, dependencies = project.config, subject_dependencies(project, files, cell)
    return bool(ranges_to_span(cell, config, dependencies) or ranges_of_extras(cell, config, dependencies))


def has_lower_bound(requirement: Requirement) -> bool:
    return any(bound.operator in _LOWER_BOUNDS for bound in requirement.specifier)


def _open_ranges(cell: Cell, config: Config, dependencies: Sequence[str]) -> list[Requirement]:
    """List the entries of `peers` that may vary in this cell, narrowed by what the subjects always require."""
    if cell.variant_of or config.peer_versions is PeerVersions.NEWEST:
        return []
    if cell.discovered and not has_runner(cell.target):
        return []
    ranges = []
    for entry in ranges_on(cell.target, config.peers):
        requirement = Requirement(entry)
        for dependency in map(Requirement, without_extras(dependencies)):
            if peer_name(dependency.name) == peer_name(entry) and applies_on(dependency, cell.target):
                requirement.specifier &= dependency.specifier
        ranges.append(requirement)
    return ranges


def _asked_by_extras(name: str, dependencies: Sequence[str], target: Target) -> list[SpecifierSet]:
    specifiers = []
    for line in filter(_EXTRA.search, dependencies):
        dependency = Requirement(_EXTRA.sub("python_version >= '3'", line))
        if dependency.specifier and peer_name(dependency.name) == peer_name(name) and applies_on(dependency, target):
            specifiers.append(dependency.specifier)
    return specifiers


def _lowest_bound(of_extras: Sequence[SpecifierSet]) -> SpecifierSet:
    """A user may take any one extra, so the oldest release that one of them admits is good enough for the wheel."""
    bounds = []
    for specifier in of_extras:
        bounds += [bound for bound in specifier if bound.operator in (">=", ">", "~=")]
    if not bounds:
        return SpecifierSet()
    lowest = min(bounds, key=lambda bound: Version(bound.version))
    return SpecifierSet(f"{lowest.operator.replace('~', '>')}{lowest.version}")
