"""The known peer profiles, and what they say about a requirement or a module."""

import functools
from collections.abc import Collection, Iterator, Sequence
from dataclasses import dataclass, replace
from pathlib import Path

from packaging.requirements import InvalidRequirement, Requirement
from packaging.specifiers import SpecifierSet
from packaging.utils import canonicalize_name
from packaging.version import InvalidVersion, Version

from coimport.errors import UsageError
from coimport.model.plans import Peer
from coimport.model.scenarios import Exercise
from coimport.model.targets import Platform
from coimport.peers.profile import FREE_THREADED, Contract, Module, Profile
from coimport.peers.reading import read_profile


@dataclass(frozen=True)
class Duty:
    """A contract that an installed peer can be held to."""

    contract: Contract
    module: Module
    distribution: str
    profile: Profile


@dataclass(frozen=True)
class Profiles:
    profiles: tuple[Profile, ...]  # the first that fits wins

    def peer(self, requirement: str, platform: Platform, arch: str, abi_flags: str = "") -> Peer:
        wanted = _parse(requirement)
        name = canonicalize_name(wanted.name)
        profile = next((each for each in self.profiles if each.name == name), None)
        if profile is None:
            return Peer(name, (requirement,), self.modules_of(name))
        places = [f"{platform}-{arch}", platform, *([FREE_THREADED] if "t" in abi_flags else [])]
        if reason := next(filter(None, map(profile.absent.get, places)), None):
            return Peer(name, absent=reason, declared=True)
        recipe = next((each for each in profile.recipes if _overlap(each.versions, wanted.specifier)), None)
        if recipe is None or wanted.url:
            return Peer(name, (requirement,), _shipped(profile, [name]) or _names(profile))
        marker = f"; {wanted.marker}" if wanted.marker else ""
        install = [*(f"{wheel}{wanted.specifier}" for wheel in recipe.wheels), *recipe.needs]
        return Peer(
            name,
            tuple(each if ";" in each else each + marker for each in install),
            _shipped(profile, recipe.wheels) or _names(profile),
        )

    def wheels_behind(self, name: str) -> list[str]:
        """The distributions whose releases are the peer's."""
        profile = next((each for each in self.profiles if each.name == name), None)
        return [recipe.wheels[0] for recipe in profile.recipes] if profile and profile.recipes else [name]

    def modules_of(self, distribution: str) -> tuple[str, ...]:
        name = canonicalize_name(distribution)
        for profile in self.profiles:
            if modules := _shipped(profile, [name]) or (_names(profile) if profile.name == name else ()):
                return modules
        return ()

    def exercise_for(self, module: str, installed: Collection[str]) -> Exercise | None:
        """Goes by the module's name, so that a build with no profile of its own is exercised too."""
        known = [each for profile in self.profiles for each in profile.modules if each.name == module]
        best = next((each for each in known if any(map(each.ships_in, installed))), known[0] if known else None)
        return Exercise(module, best.bound(best.exercise)) if best and best.exercise else None

    def contract_names(self) -> tuple[str, ...]:
        return tuple(sorted({contract.name for profile in self.profiles for contract in profile.contracts}))

    def duties(self, installed: Collection[str]) -> Iterator[Duty]:
        taken = set()
        for profile in self.profiles:
            present = [(each, name) for each in profile.modules for name in sorted(installed) if each.ships_in(name)]
            if present and present[0][0].name not in taken:
                module, distribution = present[0]
                taken.add(module.name)
                yield from (Duty(contract, module, distribution, profile) for contract in profile.contracts)


def load_profiles(extra: Sequence[Path] = ()) -> Profiles:
    """A user's profile replaces a built-in one of the same name."""
    own: dict[str, Profile] = {}
    for path in dict.fromkeys(extra):
        profile = read_profile(path)
        if profile.name in own:
            raise UsageError(f"{path} is a second profile for {profile.name}", "Keep one profile for each peer.")
        own[profile.name] = replace(profile, file=path)
    return Profiles((*own.values(), *(profile for profile in _builtin() if profile.name not in own)))


@functools.cache
def _builtin() -> tuple[Profile, ...]:
    paths = Path(__file__).with_name("builtin").glob("*.toml")
    return tuple(map(read_profile, sorted(paths, key=lambda path: path.stem)))


def _parse(requirement: str) -> Requirement:
    try:
        return Requirement(requirement)
    except InvalidRequirement as error:
        raise UsageError(f"{requirement!r} is not a requirement", "Write it like 'scipy' or 'scipy>=1.15'.") from error


def _names(profile: Profile) -> tuple[str, ...]:
    return tuple(module.name for module in profile.modules)


def _shipped(profile: Profile, distributions: Sequence[str]) -> tuple[str, ...]:
    return tuple(module.name for module in profile.modules if any(map(module.ships_in, distributions)))


def _overlap(first: SpecifierSet, second: SpecifierSet) -> bool:
    """Two ranges that overlap do so at one of their bounds, or just above one."""
    candidates = [Version("0")]
    for bound in (*first, *second):
        try:
            version = Version(bound.version.removesuffix(".*"))
        except InvalidVersion:  # `===` takes any string
            continue
        candidates += [version, Version(f"{version.base_version}.0.0.0.0.1")]
    return any(first.contains(each, prereleases=True) and second.contains(each, True) for each in candidates)
