"""Finds the C++ types that a wheel's modules share with another distribution."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from enum import Enum, auto

from coimport.isolation.candidate import Candidate
from coimport.isolation.importing import ImportReport
from coimport.isolation.modules import Module, mangled_forms, readable_type
from coimport.isolation.neighbours import Neighbourhood
from coimport.isolation.survey import Survey
from coimport.model.binaries import Binary, Inventory


class Sign(Enum):
    """What shows that a type is shared."""

    BOUND_THERE = auto()
    TRANSLATED_THERE = auto()
    NEEDED_THERE = auto()  # the wheel binds or translates it, and a distribution that requires the wheel mentions it
    MENTIONED_THERE = auto()  # and nothing could tell more
    UNBOUND = auto()  # the module converts it, and nothing in the wheel binds it
    SEEMS_UNBOUND = auto()  # the same, going by the module's signatures


@dataclass(frozen=True)
class ForeignType:
    module: str
    name: str
    sign: Sign
    other: Binary | None = None  # of the other distribution
    is_error: bool = True


def live_foreign(
    candidate: Candidate, neighbourhood: Neighbourhood, import_beside: Callable[[Sequence[str]], ImportReport]
) -> list[ForeignType]:
    """Judge each type name that an isolated module has in common with a neighbour whose id it had."""
    shared = []
    for module in candidate.isolated:
        for name in sorted(module.types & neighbourhood.holders.keys()):
            for holder in neighbourhood.holders[name]:
                if candidate.default_ids[module.name].intersection(holder.pybind11_ids):
                    shared.append((module, name, holder))
    if not shared:
        return []
    entrances = {holder: _modules_that_load(holder, neighbourhood.inventory) for _, _, holder in shared}
    report = import_beside(sorted(frozenset().union(*entrances.values())))
    own = candidate.modules[0].binary.distribution
    users = {other.name for other in neighbourhood.inventory.distributions if own in other.requires}

    found = []
    for module, name, holder in shared:
        if report.imported.isdisjoint(entrances[holder]):
            sign: Sign | None = Sign.MENTIONED_THERE
        else:
            sign = _live_sign(module, name, holder, candidate, report, is_user=holder.distribution in users)
        if sign:
            found.append(ForeignType(module.name, readable_type(name), sign, holder))
    return found


def _modules_that_load(holder: Binary, inventory: Inventory) -> set[str]:
    if holder.module:
        return {holder.module}
    return {other.module for other in inventory.binaries if other.module and other.distribution == holder.distribution}


def _live_sign(
    module: Module, name: str, holder: Binary, candidate: Candidate, report: ImportReport, *, is_user: bool
) -> Sign | None:
    default_id = min(candidate.default_ids[module.name].intersection(holder.pybind11_ids))
    mine, theirs = report.registry(module.name, candidate.ids.get(module.name)), report.registries.get(default_id)
    if mine is None or theirs is None:
        return Sign.MENTIONED_THERE
    if name in mine.bound or name in mine.caught:
        has_own = name in theirs.bound or name in theirs.caught
        return Sign.NEEDED_THERE if is_user and not has_own else None
    if theirs.bound.get(name) == holder.path:
        return Sign.BOUND_THERE
    if theirs.caught.get(name) == holder.path:
        return Sign.TRANSLATED_THERE
    if name in theirs.bound and theirs.bound[name] not in candidate.binaries:  # through a library with no id
        return Sign.BOUND_THERE
    for translator in theirs.translators:
        if translator.library == holder.path and not translator.catches and _is_named_like_an_exception(name):
            return Sign.MENTIONED_THERE
    return None


def _is_named_like_an_exception(name: str) -> bool:
    """For a translator that cannot be asked. Another wheel cannot join a group, so the safe side would be to refuse."""
    return "error" in name.lower() or "exception" in name.lower()


def surveyed_foreign(
    modules: Sequence[Module], survey: Survey, holders: Mapping[str, Binary], unknown_bases: Mapping[str, str]
) -> list[ForeignType]:
    """Find the types that a tagged module converts, and that nothing in its wheel binds."""
    bound: set[str] = set()
    for surveyed in survey.modules:
        bound |= survey.roles_of(surveyed)["binds"]
    namespaces = {_namespace(name) for name in bound}
    found = []
    for module in modules:
        if not module.marks:
            continue
        roles, base = survey.roles_of(module.name), unknown_bases.get(module.name, "")
        for name in sorted((roles["uses"] | roles["extends"] | {base}) - bound):
            if not _mangled_in(module, name):  # a built-in, or the C++ library's
                continue
            if holder := _holder_of(name, holders):
                found.append(ForeignType(module.name, name, Sign.BOUND_THERE, holder))
            elif name == base or (name in roles["takes"] and _namespace(name) not in namespaces):
                found.append(ForeignType(module.name, name, Sign.UNBOUND))
            elif name not in roles["extends"]:  # which also lists holders and trampolines
                # In one of the wheel's own namespaces, it is as likely a type that nobody got round to binding.
                found.append(ForeignType(module.name, name, Sign.UNBOUND, is_error=False))
    return found


def unbound_types(module: Module, siblings: Sequence[Module], report: ImportReport) -> list[ForeignType]:
    """Without a survey, go by the signatures and by a missing base. A type that a sibling holds is a split instead."""
    found = []
    for name in sorted({*report.unbound, report.unknown_bases.get(module.name, "")} - {""}):
        mangled = _mangled_in(module, name)
        if mangled and all(mangled.isdisjoint(sibling.types) for sibling in siblings):
            found.append(ForeignType(module.name, name, Sign.SEEMS_UNBOUND))
    return found


def is_in_own_namespace(name: str, modules: Sequence[Module], report: ImportReport) -> bool:
    """Say whether some bound class seems to be from the namespace of the C++ type `name`."""
    outer = _namespace(name)
    for bound in report.classes:
        qualified = f"{outer}::{bound}" if outer else bound
        if any(_mangled_in(module, qualified) for module in modules):
            return True
    return False


def _mangled_in(module: Module, name: str) -> set[str]:
    forms = mangled_forms(name)
    return {mangled for mangled in module.types if mangled.startswith(forms)}


def _holder_of(name: str, holders: Mapping[str, Binary]) -> Binary | None:
    forms = mangled_forms(name)
    for mangled, binary in holders.items():
        if mangled.startswith(forms):
            return binary
    return None


def _namespace(name: str) -> str:
    outer, separator, _ = name.partition("<")[0].partition("::")
    return outer if separator else ""
