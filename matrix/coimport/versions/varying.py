"""The releases of one package, each checked with the rest."""

from dataclasses import dataclass, field

from packaging.version import Version

from coimport.errors import NoWheelError, UsageError
from coimport.install.interpreters import target_for
from coimport.install.releases import releases_of
from coimport.install.requirements import Item, Requirements, name_of
from coimport.install.resolve import resolve
from coimport.model.findings import Verdict
from coimport.model.results import Result
from coimport.peers.profiles import load_profiles
from coimport.plan.selection import with_profiles
from coimport.support import progress
from coimport.versions.ranges import Searched
from coimport.versions.trying import Trier


@dataclass(frozen=True)
class Varied:
    trier: Trier
    item: Item  # with its range
    own: frozenset[str]  # its name, and those of the wheels behind a metapackage
    releases: list[Version]
    results: dict[Version, Result] = field(default_factory=dict)

    def judge(self, release: Version) -> Verdict:
        """Skip a release that fails alone. Another package that fails "alone" with only some releases is the clash."""
        progress.announce(f"trying {self.item.name} {release}")
        checked = self.trier.check(self.trier.pinned({self.item.name: str(release)}))
        self.results[release] = checked.result
        return Verdict.INCOMPLETE if checked.failing_alone & self.own else checked.result.verdict

    def notes(self, searched: Searched) -> list[str]:
        name = self.item.name
        notes = searched.edge_notes(name)
        if specifier := searched.specifier(self.item.specifier):
            notes.append(f"Use `{name}{specifier}`.")
        skipped: dict[str, list[str]] = {}
        for release, verdict in searched.verdicts.items():
            if verdict is Verdict.INCOMPLETE:
                result = self.results[release]
                reason = "fails alone" if result.verdict is Verdict.FAIL else result.incomplete[0].message.rstrip(".")
                skipped.setdefault(reason, []).append(str(release))
        notes += [f"Skipped {name} {', '.join(releases)}: {reason}." for reason, releases in skipped.items()]
        if untried := [str(release) for release in self.releases if release not in self.results]:
            notes.append(f"Releases of {name} not tried: {', '.join(untried)}.")
        return notes


def package_to_vary(given: str, trier: Trier) -> Varied:
    """Find the package, which is one of the items or something that they depend on, and list its releases."""
    selection, asked = trier.selection, Item.parse(given, "--vary: ")
    if selection.env:
        raise UsageError("--vary installs other releases, and --env is never changed", "Name the packages instead.")
    target, profiles = target_for(selection.system, selection.python), load_profiles(trier.options.profiles)
    requirements = selection.requirements
    named = [item for item in requirements.items if item.name == asked.name]
    if any(item.is_one_file for item in named):
        raise UsageError(f"cannot vary {asked.name}: it is given as one file", f"Name it as {asked.name} instead.")
    if not named and asked.name not in map(name_of, resolve(with_profiles(requirements, target, profiles), target)):
        raise UsageError(f"cannot vary {asked.name}: nothing here installs it", "Add it to the packages to check.")
    ranges = [item.specifier for item in (*named, asked) if item.specifier and not item.is_locked]
    item = Item.parse(asked.name + ",".join(ranges))
    behind = with_profiles(Requirements((item,)), target, profiles).items
    releases = releases_of(behind[0], target, requirements.options)
    if not releases:
        raise NoWheelError(f"no release of {item} has a wheel for {target}", "Widen its range, or choose a --python.")
    return Varied(trier, item, frozenset(wheel.name for wheel in (item, *behind)), releases)
