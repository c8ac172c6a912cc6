"""Decides which modules need each other's types, and which need another distribution's."""

import itertools
import json
import zipfile
from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path

from coimport.isolation.modules import Module, mangled_forms
from coimport.model.binaries import Binary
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


@dataclass(frozen=True)
class ForeignType:
    """A type that a module converts, and that nothing in its wheel binds."""

    module: str
    name: str
    owner: Binary | None
    is_certain: bool


def read_survey(wheel: Path) -> Survey:
    with zipfile.ZipFile(wheel) as archive:
        return dict(json.loads(archive.read(SURVEY_MEMBER)))


def apart(modules: Sequence[Module]) -> Iterator[tuple[Module, Module]]:
    """The ordered pairs that would see each other's types if neither were isolated."""
    for one, other in itertools.permutations(modules, 2):
        if one.registry != other.registry and (one.marks or other.marks) and bool(one.ids) == bool(other.ids):
            yield one, other


def suspected_links(modules: Sequence[Module]) -> list[Link]:
    """All that the bytes allow. A shared name is no proof, so these stand only where a survey cannot be had."""
    return [
        Link(
            one.name,
            other.name,
            f"and {other.name} both hold the C++ type {min(shared)}, and the survey that would tell why failed",
        )
        for one, other in apart(modules)
        if one.name < other.name and (shared := one.types & other.types)
    ]


def surveyed_links(modules: Sequence[Module], survey: Survey) -> list[Link]:
    facts = _by_module(survey)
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
    facts = _by_module(survey)
    return [
        Link(one.name, other.name, f"and {other.name} each bind {min(names)}", "local-type")
        for one, other in apart(modules)
        if (names := facts[one.name]["binds-locally"] & facts[other.name]["binds"])
    ]


def foreign_types(
    modules: Sequence[Module], survey: Survey, elsewhere: Mapping[str, Binary], unknown_bases: Mapping[str, str]
) -> list[ForeignType]:
    facts = _by_module(survey)
    bound = {name for each in facts.values() for name in each["binds"]}
    namespaces = {_namespace(name) for name in bound}
    found = []
    for module in (each for each in modules if each.marks):
        mine = facts[module.name]
        for name in sorted((mine["uses"] | mine["extends"] | {unknown_bases.get(module.name, "")}) - bound):
            forms = mangled_forms(name)
            if not any(each.startswith(forms) for each in module.types):  # a built-in, or the C++ library's
                continue
            owner = next((binary for each, binary in elsewhere.items() if each.startswith(forms)), None)
            # In one of the wheel's own namespaces, it is as likely a type that nobody got round to binding.
            is_needed = name in mine["takes"] and _namespace(name) not in namespaces
            is_certain = bool(owner) or is_needed or name == unknown_bases.get(module.name)
            if is_certain or name not in mine["extends"]:  # which also lists holders and trampolines
                found.append(ForeignType(module.name, name, owner, is_certain))
    return found


def _by_module(survey: Survey) -> Mapping[str, Mapping[str, set[str]]]:
    facts: dict[str, dict[str, set[str]]] = defaultdict(lambda: defaultdict(set))
    for users, roles in survey.items():
        for module, (role, names) in itertools.product(users.split(","), roles.items()):
            facts[module][role].update(names)
    return facts


def _namespace(name: str) -> str:
    outer, separator, _ = name.partition("<")[0].partition("::")
    return outer if separator else ""
