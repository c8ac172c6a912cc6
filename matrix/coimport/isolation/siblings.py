"""What a module loses of the other modules of its wheel when their ids are apart, by what a live process holds."""

import re
from collections.abc import Collection

from coimport.isolation.candidate import Candidate
from coimport.isolation.importing import ImportReport
from coimport.isolation.links import Link
from coimport.isolation.modules import Module, readable_type
from coimport.isolation.registries import ANYTHING, Registry
from coimport.model.libraries import file_name, is_runtime

_STANDARD_TYPE = re.compile(r"N?S[tsiod]|N9__gnu_cxx|N10__cxxabiv1")


def live_links(candidate: Candidate, report: ImportReport, surveyed: Collection[str]) -> list[Link]:
    """Link each module to those whose types, translators or data it would reach with a shared id.

    For `surveyed` modules the build has told which types they convert, which is more exact than which they mention.
    """
    links = []
    for user, owner in candidate.apart:
        theirs = report.registry(owner.name, candidate.ids.get(owner.name))
        if theirs is None or bind_the_same(user, owner, candidate, report):
            continue
        mine = report.registry(user.name, candidate.ids.get(user.name)) or Registry()
        reason = _lost_translator(user, owner, theirs) or _lost_data(user, owner, theirs)
        if not reason and user.name not in surveyed:
            reason = _lost_type(user, owner, mine, theirs)
        if reason:
            links.append(Link(user.name, owner.name, reason))
    return links


def safe_links(candidate: Candidate, report: ImportReport, surveyed: Collection[str]) -> list[Link]:
    """Link each module to those of which nothing tells what they register.

    A kept module cannot share a private id, and it takes more than a doubt to overrule the config.
    """
    links = []
    for user, owner in candidate.apart:
        if user.name in candidate.policy.keep or owner.name in candidate.policy.keep:
            continue
        if owner.name not in surveyed and not is_seen(owner, candidate, report):
            reason = f"may depend on {owner.name}, which could not be looked at in a process here"
            links.append(Link(user.name, owner.name, reason))
    return links


def is_seen(module: Module, candidate: Candidate, report: ImportReport) -> bool:
    return report.registry(module.name, candidate.ids.get(module.name)) is not None


def bind_the_same(one: Module, other: Module, candidate: Candidate, report: ImportReport) -> bool:
    """Say whether both bind one type. With a shared id the second import fails, so there is nothing to lose."""
    first = report.registry(one.name, candidate.ids.get(one.name))
    second = report.registry(other.name, candidate.ids.get(other.name))
    if first is None or second is None:
        return False
    for name in first.types.keys() & second.types.keys():
        if one.may_load(first.types[name]) and other.may_load(second.types[name]):
            return True
    return False


def _lost_type(user: Module, owner: Module, mine: Registry, theirs: Registry) -> str:
    for name, library in sorted(theirs.bound.items()):
        if owner.may_load(library) and name not in mine.types and user.binding_code_mentions(name):
            return f"uses the C++ type {readable_type(name)}, which {owner.name} binds"
    return ""


def _lost_data(user: Module, owner: Module, theirs: Registry) -> str:
    for key in theirs.shared_data:
        if user.binding_code_mentions(key) and owner.binding_code_mentions(key):
            return f'and {owner.name} both use pybind11\'s shared data "{key}"'
    return ""


def _lost_translator(user: Module, owner: Module, theirs: Registry) -> str:
    for translator in theirs.translators:
        if not owner.may_load(translator.library):
            continue
        if not translator.catches:
            return f"may throw what an exception translator of {owner.name} catches"
        for name in translator.catches:
            if name == ANYTHING:
                return f"has its C++ exceptions turned into Python ones by {owner.name}"
            if _can_throw(user, name, owner):
                return f"can throw {readable_type(name)}, which {owner.name} turns into a Python exception"
    return ""


def _can_throw(module: Module, name: str, catcher: Module) -> bool:
    """Say whether an exception of this type, or of one derived from it, can come out of the module."""
    if _STANDARD_TYPE.match(name):  # the C++ library throws these from within
        return True
    if module.any_code_mentions(name):
        return True
    # A library from elsewhere cannot be read here.
    return bool(_outside_libraries(module) & _outside_libraries(catcher))


def _outside_libraries(module: Module) -> set[str]:
    needed: set[str] = set()
    inside: set[str] = set()
    for part in module.parts:
        needed.update(file_name(name) for name in part.binary.needed if not is_runtime(name))
        inside.update([file_name(part.binary.path), file_name(part.binary.library_name or "")])
    return needed - inside
