"""Proves that isolation changes nothing: compares a wheel with its ids shared and apart, and groups what differs."""

import functools
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path

from coimport.isolation.candidate import Candidate
from coimport.isolation.foreign import ForeignType, live_foreign
from coimport.isolation.importing import ImportReport, Setup, can_run, import_modules
from coimport.isolation.links import Link, grouped, may_group
from coimport.isolation.neighbours import Neighbours
from coimport.isolation.results import Change, changed_results
from coimport.isolation.siblings import live_links, safe_links
from coimport.isolation.usage import Usage
from coimport.model.config import Isolation
from coimport.model.targets import Target
from coimport_buildcfg.policy import TagPolicy


@dataclass(frozen=True)
class Settled:
    candidate: Candidate
    links: tuple[Link, ...]
    is_grouped: bool = True  # false if the config forbids a group that is needed
    failure: Change | None = None  # that one id for the whole wheel does not cure


@dataclass
class Comparison:
    """The runs of one wheel's forms, each of which is made once."""

    shared: Setup
    target: Target
    usage: Usage
    dependencies: tuple[str, ...] = ()  # wheels that it needs, and that no index has
    notes: list[str] = field(default_factory=list)  # what could not be compared
    _reports: dict[tuple[Setup, tuple[str, ...]], ImportReport] = field(default_factory=dict)

    def before(self, candidate: Candidate) -> ImportReport:
        return self._imported(self.shared, candidate)

    def after(self, candidate: Candidate) -> ImportReport:
        return self._imported(self._setup(candidate.wheel), candidate)

    def foreign_types(self, candidate: Candidate, neighbours: Neighbours) -> list[ForeignType]:
        found = []
        for neighbourhood in neighbours.found:
            setup = self._setup(candidate.wheel).beside(neighbourhood.requirements)
            found += live_foreign(candidate, neighbourhood, functools.partial(self._imported, setup, candidate))
        return list(dict.fromkeys(found))

    def changes(self, candidate: Candidate) -> list[Change]:
        """Find what differs in the imports and signatures, or else in the results."""
        if not can_run(self.target):
            return []
        if changes := _changed_imports(self.before(candidate), self.after(candidate)):
            return changes
        names = [module.name for module in candidate.modules]
        return changed_results(self.usage, names, self.target, self.shared, self._setup(candidate.wheel), self.notes)

    def _setup(self, wheel: Path) -> Setup:
        return Setup((str(wheel), *self.dependencies))

    def _imported(self, setup: Setup, candidate: Candidate, others: Sequence[str] = ()) -> ImportReport:
        key = (setup, tuple(others))
        if key not in self._reports:
            self._reports[key] = import_modules(setup, candidate.modules, self.target, self.usage, others)
        return self._reports[key]


@dataclass(frozen=True)
class Grouping:
    """Joins a wheel's modules until they behave as they did with the default id."""

    comparison: Comparison
    remake: Callable[[TagPolicy], Candidate]
    isolation: Isolation
    surveyed: frozenset[str] = frozenset()

    def settle(self, candidate: Candidate, known: Sequence[Link]) -> Settled:
        """`known` are the links that the bytes or the build have shown."""
        found: list[Link] = []
        # A module that can be imported only in its group shows what it registers in the next round.
        while links := self._new_links(candidate, known):
            found += links
            if not may_group(links, self.isolation):
                return Settled(candidate, tuple(found), is_grouped=False)
            candidate = self.remake(grouped(candidate.policy, links))
        return self._by_trial(Settled(candidate, tuple(found)))

    def _new_links(self, candidate: Candidate, known: Sequence[Link]) -> list[Link]:
        report = self.comparison.after(candidate)
        links = _not_yet_grouped([*known, *live_links(candidate, report, self.surveyed)], candidate.policy)
        return links or _not_yet_grouped(safe_links(candidate, report, self.surveyed), candidate.policy)

    def _by_trial(self, settled: Settled) -> Settled:
        """For a change that no link explains, try one id for the whole wheel."""
        candidate = settled.candidate
        changes = self.comparison.changes(candidate)
        unchanged = replace(settled, failure=_first_failure(changes))
        if not changes or not _not_yet_grouped(_all_linked(candidate, changes[0]), candidate.policy):
            return unchanged
        trial = self.remake(grouped(candidate.policy, _all_linked(candidate, changes[0])))
        remaining = self.comparison.changes(trial)
        cured = [change for change in changes if change.what not in {left.what for left in remaining}]
        if not cured:
            return unchanged
        links = _all_linked(candidate, cured[0])
        return Settled(trial, (*settled.links, *links), may_group(links, self.isolation), _first_failure(remaining))


def _changed_imports(before: ImportReport, after: ImportReport) -> list[Change]:
    changes = []
    for name in sorted(before.imported):
        if name in after.errors:
            changes.append(Change(f"importing {name}", f"fails: {after.errors[name]}"))
        elif name in after.imported and (lost := before.words[name] - after.words[name]):
            changes.append(Change(f"the interface of {name}", f"loses {min(lost)}"))
    return changes


def _all_linked(candidate: Candidate, change: Change) -> list[Link]:
    first, *others = candidate.isolated
    links = []
    for module in others:
        links.append(Link(module.name, first.name, f"needs the id of {first.name}, or else {change}"))
    return links


def _not_yet_grouped(links: Sequence[Link], policy: TagPolicy) -> list[Link]:
    """Keep one link for each pair of modules that the policy has apart."""
    new: dict[frozenset[str], Link] = {}
    for link in links:
        if policy.tag_for(link.user) != policy.tag_for(link.owner):
            new.setdefault(frozenset([link.user, link.owner]), link)
    return list(new.values())


def _first_failure(changes: Sequence[Change]) -> Change | None:
    """Another exception type alone is no failure: to be rid of other wheels' translators is the aim."""
    return next((change for change in changes if change.is_failure), None)
