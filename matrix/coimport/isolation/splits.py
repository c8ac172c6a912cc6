"""Decides which modules need each other's types."""

import itertools
import json
import zipfile
from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from pathlib import Path

from coimport.isolation.modules import Module, readable_type
from coimport.model.config import Isolation
from coimport_buildcfg.policy import TagPolicy, merge_groups
from coimport_buildcfg.survey import SURVEY_MEMBER

# Module names joined by commas (the users of one object file) -> role -> C++ types.
Survey = Mapping[str, Mapping[str, Sequence[str]]]


@dataclass(frozen=True)
class Link:
    """Two modules that work only with one id."""

    user: str
    owner: str
    reason: str  # reads on from the user's name
    rule: str = "split-type"


def read_survey(wheel: Path) -> Survey:
    with zipfile.ZipFile(wheel) as archive:
        return dict(json.loads(archive.read(SURVEY_MEMBER)))


def apart(modules: Sequence[Module]) -> Iterator[tuple[Module, Module]]:
    """The ordered pairs that would see each other's types if neither were isolated."""
    for one, other in itertools.permutations(modules, 2):
        if one.registry != other.registry and (one.marks or other.marks) and bool(one.ids) == bool(other.ids):
            yield one, other


def may_group(links: Sequence[Link], isolation: Isolation) -> bool:
    names = {name for link in links for name in (link.user, link.owner)}
    return not names or (isolation.auto_group and names.isdisjoint(isolation.keep))


def grouped(policy: TagPolicy, links: Sequence[Link]) -> TagPolicy:
    pairs = [(link.user, link.owner) for link in links]
    return replace(policy, groups=merge_groups([*policy.groups, *pairs])) if pairs else policy


def helper_links(sharers: Iterable[Sequence[str]]) -> list[Link]:
    return [
        Link(name, first, f"links the same pybind11 helper library as {first}", "shared-helper")
        for first, *others in sharers
        for name in others
    ]


def all_linked(modules: Sequence[Module], failure: str) -> list[Link]:
    """For a trial of whether one id cures `failure`."""
    first = modules[0].name
    return [Link(each.name, first, f"can be imported only with the id of {first} ({failure})") for each in modules[1:]]


def suspected_links(modules: Sequence[Module], doubt: str) -> list[Link]:
    """All that the bytes allow. A shared name is no proof, so these stand only where a survey cannot be had."""
    return [
        Link(one.name, other.name, f"and {other.name} both use the C++ type {readable_type(min(shared))} ({doubt})")
        for one, other in apart(modules)
        if one.name < other.name and (shared := one.types & other.types)
    ]


def surveyed_links(modules: Sequence[Module], survey: Survey) -> list[Link]:
    facts = by_module(survey)
    verbs = {"extends": "derives a class from", "takes": "takes", "uses": "converts", "mentions": "converts"}
    links = []
    for user, owner in apart(modules):
        mine, theirs = facts[user.name], facts[owner.name]
        visible = {name for each in modules if each.registry == user.registry for name in facts[each.name]["binds"]}
        reasons = [
            f"{verb} {name}, which {owner.name} binds"
            for role, verb in verbs.items()
            for name in sorted(mine[role] & theirs["binds"] - visible)
        ]
        for name in sorted(mine["knows"] & theirs["translates"] - mine["translates"]):
            reasons.append(f"can throw {name}, which {owner.name} turns into a Python exception")
        if any({user.name, owner.name} <= set(users.split(",")) and "binds" in survey[users] for users in survey):
            reasons.append(f"binds types through a library that {owner.name} links too")
        links += [Link(user.name, owner.name, reason) for reason in reasons[:1]]
    return links


def local_twins(modules: Sequence[Module], survey: Survey) -> list[Link]:
    """Modules that each bind one type, in the way that lets them accept each other's objects if they share an id."""
    facts = by_module(survey)
    return [
        Link(one.name, other.name, f"and {other.name} each bind {min(names)}", "local-type")
        for one, other in apart(modules)
        if (names := facts[one.name]["binds-locally"] & facts[other.name]["binds"])
    ]


def by_module(survey: Survey) -> Mapping[str, Mapping[str, set[str]]]:
    facts: dict[str, dict[str, set[str]]] = defaultdict(lambda: defaultdict(set))
    for users, roles in survey.items():
        for module, (role, names) in itertools.product(users.split(","), roles.items()):
            facts[module][role].update(names)
    return facts
