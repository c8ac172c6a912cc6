"""Decides from an unoptimised build which modules need each other. `coimport_buildcfg.survey` gathers the facts."""

import json
import zipfile
from collections import defaultdict
from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path

from coimport.isolation.links import Link, Tie, tagged_apart
from coimport.isolation.modules import Module
from coimport_buildcfg.survey import SURVEY_MEMBER

_VERBS = {"extends": "derives a class from", "takes": "takes", "uses": "converts", "mentions": "converts"}


@dataclass(frozen=True)
class Survey:
    # Module names joined by commas (the users of one object file) -> role -> names.
    facts: Mapping[str, Mapping[str, Sequence[str]]] = field(default_factory=dict)

    @property
    def modules(self) -> frozenset[str]:
        return frozenset().union(*(users.split(",") for users in self.facts))

    def roles_of(self, module: str) -> Mapping[str, set[str]]:
        """Any role may be asked for."""
        found: dict[str, set[str]] = defaultdict(set)
        for users, roles in self.facts.items():
            if module in users.split(","):
                for role, names in roles.items():
                    found[role].update(names)
        return found

    def bind_through_one_library(self, one: str, other: str) -> bool:
        return any({one, other} <= set(users.split(",")) and "binds" in roles for users, roles in self.facts.items())


def read_survey(wheel: Path) -> Survey:
    with zipfile.ZipFile(wheel) as archive:
        return Survey(json.loads(archive.read(SURVEY_MEMBER)))


def surveyed_links(modules: Sequence[Module], survey: Survey, seen: Collection[str]) -> list[Link]:
    """A live process has shown what the modules in `seen` register besides types. For the rest, be safe."""
    roles = {module.name: survey.roles_of(module.name) for module in modules}
    links = []
    for user, owner in tagged_apart(modules):
        mine, theirs = roles[user.name], roles[owner.name]
        visible: set[str] = set()
        for module in modules:
            if module.registry == user.registry:
                visible |= roles[module.name]["binds"]
        bound_by_both = mine["binds"] & theirs["binds"]
        local_twins = bound_by_both & (mine["binds-locally"] | theirs["binds-locally"])

        if reason := _conversion(mine, theirs["binds"] - visible):
            links.append(Link(user.name, owner.name, f"{reason}, which {owner.name} binds"))
        elif survey.bind_through_one_library(user.name, owner.name):
            links.append(Link(user.name, owner.name, f"binds types through a library that {owner.name} links too"))
        elif bound_by_both - local_twins:  # with one id, the second import would fail
            continue
        elif local_twins and user.name < owner.name:
            reason = f"and {owner.name} each bind {min(local_twins)}, and with one id accept each other's objects"
            links.append(Link(user.name, owner.name, reason, Tie.LOCAL_TYPE))
        elif theirs["registers"] and owner.name not in seen:
            reason = f"may depend on the {min(theirs['registers'])} of {owner.name}"
            links.append(Link(user.name, owner.name, reason))
    return links


def _conversion(roles: Mapping[str, set[str]], out_of_reach: set[str]) -> str:
    for role, verb in _VERBS.items():
        if names := roles[role] & out_of_reach:
            return f"{verb} {min(names)}"
    return ""
