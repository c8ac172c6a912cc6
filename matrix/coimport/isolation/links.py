"""Pairs of modules that must share an id, and the groups that follow from them."""

import itertools
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from enum import StrEnum

from coimport.isolation.default_id import is_default_id
from coimport.isolation.modules import Module, readable_type
from coimport.model.config import Isolation
from coimport_buildcfg.policy import TagPolicy, merge_groups


class Tie(StrEnum):
    """What holds two modules together. Each value is the rule of its finding."""

    STATE = "split-type"
    HELPER = "shared-helper"
    LOCAL_TYPE = "local-type"


@dataclass(frozen=True)
class Link:
    """Two modules that work as before only with one id."""

    user: str
    owner: str
    reason: str  # reads on from the user's name
    tie: Tie = Tie.STATE


def may_group(links: Sequence[Link], isolation: Isolation) -> bool:
    if not links:
        return True
    is_kept = any(link.user in isolation.keep or link.owner in isolation.keep for link in links)
    return isolation.auto_group and not is_kept


def grouped(policy: TagPolicy, links: Sequence[Link]) -> TagPolicy:
    if not links:
        return policy
    pairs = [(link.user, link.owner) for link in links]
    return replace(policy, groups=merge_groups([*policy.groups, *pairs]))


def tagged_apart(modules: Sequence[Module]) -> Iterator[tuple[Module, Module]]:
    """Find the ordered pairs of a build that would see each other's types if neither had a tag."""
    # An id that the project chose is apart in a plain build too.
    modules = [module for module in modules if module.marks or all(map(is_default_id, module.ids))]
    for one, other in itertools.permutations(modules, 2):
        is_same_library = bool(one.ids) == bool(other.ids)
        if one.registry != other.registry and (one.marks or other.marks) and is_same_library:
            yield one, other


def helper_links(sharers: Iterable[Sequence[str]]) -> list[Link]:
    links = []
    for first, *others in sharers:
        for name in others:
            links.append(Link(name, first, f"links the same pybind11 helper library as {first}", Tie.HELPER))
    return links


def inheritance_links(pairs: Iterable[tuple[Module, Module]], inherits: Sequence[tuple[str, str]]) -> list[Link]:
    links = []
    for user, owner in pairs:
        if (user.name, owner.name) in inherits:
            links.append(Link(user.name, owner.name, f"derives a class from one of {owner.name}"))
    return links


def namesake_links(pairs: Iterable[tuple[Module, Module]], doubt: str) -> list[Link]:
    """Link the modules that mention one type. That is no proof, so these stand only where a survey cannot be had."""
    links = []
    for one, other in pairs:
        shared = one.types & other.types
        if shared and one.name < other.name:
            reason = f"and {other.name} both use the C++ type {readable_type(min(shared))} ({doubt})"
            links.append(Link(one.name, other.name, reason))
    return links
