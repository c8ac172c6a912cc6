"""The known peer profiles, and what they say about a requirement or a module."""

import functools
import os
from collections.abc import Collection, Iterator, Sequence
from dataclasses import dataclass, replace
from pathlib import Path

from packaging.requirements import InvalidRequirement, Requirement
from packaging.specifiers import SpecifierSet
from packaging.utils import canonicalize_name
from packaging.version import InvalidVersion, Version

from coimport.errors import UsageError
from coimport.model.environments import Environment
from coimport.model.plans import Peer
from coimport.model.scenarios import Exercise
from coimport.model.targets import Platform
from coimport.peers.profile import FREE_THREADED, Contract, Module, Profile, Recipe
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
        profile = self._named(name)
        if profile is None:
            return Peer(name, (requirement,), self.modules_of(name))
        places = [f"{platform}-{arch}", platform]
        if "t" in abi_flags:
            places.append(FREE_THREADED)
        for place in places:
            if reason := profile.absent.get(place):
                return Peer(name, absent=reason, declared=True)
        recipe = next((recipe for recipe in profile.recipes if _overlap(recipe.versions, wanted.specifier)), None)
        if recipe is None or wanted.url:
            return Peer(name, (requirement,), _shipped(profile, [name]) or _names(profile))
        return Peer(name, _to_install(recipe, wanted), _shipped(profile, recipe.wheels) or _names(profile))

    def _named(self, name: str) -> Profile | None:
        return next((profile for profile in self.profiles if profile.name == name), None)

    def wheels_behind(self, name: str) -> list[str]:
        """Name the distributions whose releases are the peer's."""
        profile = self._named(name)
        if not profile or not profile.recipes:
            return [name]
        return [recipe.wheels[0] for recipe in profile.recipes]

    def modules_of(self, distribution: str) -> tuple[str, ...]:
        name = canonicalize_name(distribution)
        for profile in self.profiles:
            modules = _shipped(profile, [name])
            if not modules and profile.name == name:
                modules = _names(profile)
            if modules:
                return modules
        return ()

    def exercise_for(self, module: str, installed: Collection[str]) -> Exercise | None:
        """Find a module's exercise by its name, so that a build with no profile of its own is exercised too."""
        known = []
        for profile in self.profiles:
            known += [candidate for candidate in profile.modules if candidate.name == module]
        if not known:
            return None
        shipped = [candidate for candidate in known if any(map(candidate.ships_in, installed))]
        best = (shipped or known)[0]
        return Exercise(module, best.bound(best.exercise)) if best.exercise else None

    def with_variables(self, environment: Environment) -> Environment:
        """Add the variables of each peer that can be imported there, even as a dependency. The user's values win."""
        variables: dict[str, str] = {}
        for profile in self.profiles:
            if any(module.is_in(environment.site_dirs) for module in profile.modules):
                for name, value in profile.variables.items():
                    variables.setdefault(name, os.environ.get(name, value))
        return replace(environment, variables=tuple(variables.items()))

    def contract_names(self) -> tuple[str, ...]:
        names: set[str] = set()
        for profile in self.profiles:
            names.update(contract.name for contract in profile.contracts)
        return tuple(sorted(names))

    def duties(self, installed: Collection[str]) -> Iterator[Duty]:
        taken = set()
        for profile in self.profiles:
            present = _first_installed(profile, installed)
            if not present:
                continue
            module, distribution = present
            if module.name not in taken:
                taken.add(module.name)
                for contract in profile.contracts:
                    yield Duty(contract, module, distribution, profile)


def load_profiles(extra: Sequence[Path] = ()) -> Profiles:
    """Load the user's profiles and the built-in ones. A user's replaces a built-in one of the same name."""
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


def _to_install(recipe: Recipe, wanted: Requirement) -> tuple[str, ...]:
    """List a recipe's requirements. Those with no marker of their own take that of `wanted`."""
    requirements = [f"{wheel}{wanted.specifier}" for wheel in recipe.wheels]
    requirements += recipe.needs
    marker = f"; {wanted.marker}" if wanted.marker else ""
    return tuple(requirement if ";" in requirement else requirement + marker for requirement in requirements)


def _first_installed(profile: Profile, installed: Collection[str]) -> tuple[Module, str] | None:
    """Find the profile's first module that is installed, with the distribution that ships it."""
    for module in profile.modules:
        for distribution in sorted(installed):
            if module.ships_in(distribution):
                return module, distribution
    return None


def _names(profile: Profile) -> tuple[str, ...]:
    return tuple(module.name for module in profile.modules)


def _shipped(profile: Profile, distributions: Sequence[str]) -> tuple[str, ...]:
    return tuple(module.name for module in profile.modules if any(map(module.ships_in, distributions)))


def _overlap(first: SpecifierSet, second: SpecifierSet) -> bool:
    """Say whether two ranges overlap. If so, they share one of their bounds, or a version just above one."""
    candidates = [Version("0")]
    for bound in (*first, *second):
        try:
            version = Version(bound.version.removesuffix(".*"))
        except InvalidVersion:  # `===` takes any string
            continue
        candidates += [version, Version(f"{version.base_version}.0.0.0.0.1")]
    for candidate in candidates:
        if first.contains(candidate, prereleases=True) and second.contains(candidate, prereleases=True):
            return True
    return False
