"""`coimport check --vary`: which releases of one package work with the rest."""

from collections.abc import Collection, Sequence
from dataclasses import replace
from itertools import groupby, pairwise

from packaging.specifiers import SpecifierSet
from packaging.version import Version

from coimport.commands.check import CheckOptions, check
from coimport.commands.release_search import Outcomes, find_edges
from coimport.commands.selection import Selection, with_profiles
from coimport.errors import IncompleteError, MissingToolError, NoWheelError, UsageError
from coimport.install.interpreters import target_for
from coimport.install.releases import releases_of
from coimport.install.requirements import Item, Requirements, name_of
from coimport.install.resolve import resolve
from coimport.model.findings import Finding, Gap, Severity, Verdict
from coimport.model.results import Result, TriedVersion
from coimport.model.targets import Target
from coimport.peers.profiles import Profiles, load_profiles
from coimport.support import progress

_VERDICTS = {True: Verdict.PASS, False: Verdict.FAIL, None: Verdict.INCOMPLETE}


def vary(selection: Selection, options: CheckOptions, name: str) -> Result:
    """The result is that of the release that fails at the edge, or else of the newest that passes."""
    if selection.env:
        raise UsageError("--vary installs other releases, and --env is never changed", "Name the packages instead.")
    target, profiles = target_for(selection.system, selection.python), load_profiles(options.profiles)
    item = _varied(name, selection.requirements, target, profiles)
    behind = with_profiles(Requirements((item,)), target, profiles).items  # more than one for a metapackage
    releases = releases_of(behind[0], target, selection.requirements.options)
    if not releases:
        raise NoWheelError(f"no release of {item} has a wheel for {target}", "Widen its range, or choose a --python.")
    own, results = {item.name, *(each.name for each in behind)}, dict[int, Result]()

    def checked(index: int, *, diagnose: bool) -> Result:
        progress.announce(f"trying {item.name} {releases[index]}")
        pinned = replace(selection, pins=((item.name, str(releases[index])),))
        try:
            return check(pinned, replace(options, diagnose=diagnose, fix=options.fix if diagnose else None))
        except MissingToolError:
            raise
        except IncompleteError as error:
            return Result("check", incomplete=(Gap.of(error),))

    def passes(index: int) -> bool | None:
        result = results[index] = checked(index, diagnose=False)
        is_unusable = result.verdict is Verdict.INCOMPLETE or any(_is_own_fault(each, own) for each in result.findings)
        return None if is_unusable else result.verdict is Verdict.PASS

    outcomes = find_edges(len(releases), passes)
    edges = [(a, b) for a, b in pairwise(_usable(outcomes)) if outcomes[a] != outcomes[b]]
    failing = [b if outcomes[a] else a for a, b in edges]
    shown = max(failing or _usable(outcomes) or outcomes)
    result = results[shown]
    if result.verdict is Verdict.FAIL and (diagnosed := checked(shown, diagnose=True)).verdict is Verdict.FAIL:
        result = diagnosed
    notes = [
        *_edge_notes(item.name, releases, outcomes, edges),
        *_specifier_notes(item, releases, outcomes),
        *_notes_on_the_rest(item.name, releases, outcomes, results),
    ]
    versions = tuple(TriedVersion(str(releases[index]), _VERDICTS[outcomes[index]]) for index in sorted(outcomes))
    return replace(result, versions=versions, notes=(*result.notes, *notes))


def _varied(given: str, requirements: Requirements, target: Target, profiles: Profiles) -> Item:
    """The package with its range. It is one of the items, or something that they depend on."""
    asked = Item.parse(given, "--vary: ")
    named = [item for item in requirements.items if item.name == asked.name]
    if any(item.url for item in named):
        raise UsageError(f"cannot vary {asked.name}: it is given as one file", f"Name it as {asked.name} instead.")
    if not named and asked.name not in map(name_of, resolve(with_profiles(requirements, target, profiles), target)):
        raise UsageError(f"cannot vary {asked.name}: nothing here installs it", "Add it to the packages to check.")
    return Item.parse(asked.name + ",".join(item.specifier for item in (*named, asked) if item.specifier))


def _is_own_fault(finding: Finding, own: Collection[str]) -> bool:
    """Another package that fails "alone" with one release of its dependency, and not with the next, is the clash."""
    is_alone = finding.rule == "fails-alone" or "fails alone" in finding.message
    owners = {culprit.distribution for culprit in finding.culprits} or set(map(name_of, finding.order or ()))
    return finding.severity is Severity.ERROR and is_alone and not owners.isdisjoint(own)


def _usable(outcomes: Outcomes) -> list[int]:
    return sorted(index for index, outcome in outcomes.items() if outcome is not None)


def _edge_notes(name: str, releases: Sequence[Version], outcomes: Outcomes, edges: list[tuple[int, int]]) -> list[str]:
    words = {True: "passes", False: "fails", None: "could not be tested"}
    if edges:
        return [f"{name} {releases[a]} {words[outcomes[a]]}, and {releases[b]} {words[outcomes[b]]}." for a, b in edges]
    if usable := _usable(outcomes):
        return [f"Every release of {name} that was tested {words[outcomes[usable[0]]]}."]
    return [f"No release of {name} could be tested with the other packages."]


def _specifier_notes(item: Item, releases: Sequence[Version], outcomes: Outcomes) -> list[str]:
    """For the newest run of releases that pass. Its ends were both seen to pass."""
    runs = [list(run) for passed, run in groupby(_usable(outcomes), outcomes.get) if passed]
    if not runs:
        return []
    first, last = runs[-1][0], runs[-1][-1]
    given = sorted(map(str, SpecifierSet(item.specifier)))
    lower = [f">={releases[first]}"] if first else [each for each in given if each.startswith(">")]
    is_newest = last == len(releases) - 1
    upper = [each for each in given if each.startswith("<")] if is_newest else [f"<{releases[last + 1]}"]
    if not is_newest and releases[last] not in SpecifierSet(upper[0], prereleases=True):  # as 2.0rc1 is not in <2.0
        upper = [f"<={releases[last]}"]
    broken = [f"!={releases[index]}" for index in range(first, last) if outcomes.get(index, True) is None]
    clauses = [*lower, *upper, *broken, *(each for each in given if not each.startswith(("<", ">")))]
    return [f"Use `{item.name}{','.join(clauses)}`."] if clauses else []


def _notes_on_the_rest(
    name: str, releases: Sequence[Version], outcomes: Outcomes, results: dict[int, Result]
) -> list[str]:
    skipped: dict[str, list[str]] = {}
    for index in sorted(index for index, outcome in outcomes.items() if outcome is None):
        result = results[index]
        reason = "fails alone" if result.verdict is Verdict.FAIL else result.incomplete[0].message.rstrip(".")
        skipped.setdefault(reason, []).append(str(releases[index]))
    notes = [f"Skipped {name} {', '.join(versions)}: {reason}." for reason, versions in skipped.items()]
    untried = [str(release) for index, release in enumerate(releases) if index not in outcomes]
    return notes + ([f"Releases of {name} not tried: {', '.join(untried)}."] if untried else [])
