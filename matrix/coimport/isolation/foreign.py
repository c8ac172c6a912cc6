"""Finds the C++ types that a wheel's modules need from another distribution."""

import contextlib
import mmap
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path

from coimport.errors import IncompleteError
from coimport.install.environments import provide_site
from coimport.isolation.importing import ImportReport
from coimport.isolation.modules import Module, mangled_forms, readable_type
from coimport.isolation.splits import Survey, by_module
from coimport.model.binaries import Binary
from coimport.model.targets import Target
from coimport.scan.inventory import read_environment


@dataclass(frozen=True)
class ForeignType:
    """A type that a module converts, and that nothing in its wheel binds."""

    module: str
    name: str
    owner: Binary | None
    is_error: bool
    doubt: str = ""  # why it is not known for certain that the module converts it


def surveyed_foreign(
    modules: Sequence[Module], survey: Survey, elsewhere: Mapping[str, Binary], unknown_bases: Mapping[str, str]
) -> list[ForeignType]:
    facts = by_module(survey)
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
            is_error = bool(owner) or is_needed or name == unknown_bases.get(module.name)
            if is_error or name not in mine["extends"]:  # which also lists holders and trampolines
                found.append(ForeignType(module.name, name, owner, is_error))
    return found


def suspected_foreign(
    unsurveyed: Sequence[Module],
    modules: Sequence[Module],
    elsewhere: Mapping[str, Binary],
    report: ImportReport,
    doubt: str,
) -> list[ForeignType]:
    """Without a survey, every sign counts. An unbound type that another of the `modules` holds is a split instead."""
    found = []
    for module in unsurveyed:
        siblings = {name for other in modules if other.registry != module.registry for name in other.types}
        for name in sorted({*report.unbound, report.unknown_bases.get(module.name, "")} - {""}):
            own = {each for each in module.types if each.startswith(mangled_forms(name))}
            if own and own.isdisjoint(siblings) and own.isdisjoint(elsewhere):
                found.append(ForeignType(module.name, name, None, True, doubt))
        shared = sorted(module.types & set(elsewhere))
        found += [ForeignType(module.name, readable_type(name), elsewhere[name], True, doubt) for name in shared]
    return found


def types_elsewhere(modules: Sequence[Module], binaries: Iterable[tuple[Path, Binary]]) -> dict[str, Binary]:
    """Mangled names, each with one of `binaries` that holds it too."""
    names = {name for module in modules for name in module.types if len(name) > 4}  # less is in any large file
    own = {module.binary.distribution for module in modules}
    found: dict[str, Binary] = {}
    for site, binary in binaries if names else ():
        if binary.distribution not in own:
            with (site / binary.path).open("rb") as file, mmap.mmap(file.fileno(), 0, access=mmap.ACCESS_READ) as data:
                found |= {name: binary for name in names - set(found) if data.find(f"{name}\0".encode()) >= 0}
    return found


def binding_binaries(target: Target, installs: Sequence[Sequence[str]]) -> Iterator[tuple[Path, Binary]]:
    """With their site folders. Each of `installs` is a set of requirements to look in."""
    for requirements in filter(None, installs):
        with contextlib.suppress(IncompleteError):  # whoever installs them to run them reports that
            site = provide_site(target, requirements)
            binaries = read_environment([site], target.platform).binaries
            yield from ((site, binary) for binary in binaries if binary.pybind11_ids or binary.uses_nanobind)


def is_in_own_namespace(name: str, modules: Sequence[Module], report: ImportReport) -> bool:
    """Whether some bound class seems to be from the namespace of the C++ type `name`."""
    outer = _namespace(name)
    forms = tuple(form for each in report.classes for form in mangled_forms(f"{outer}::{each}" if outer else each))
    return any(each.startswith(forms) for module in modules for each in module.types)


def _namespace(name: str) -> str:
    outer, separator, _ = name.partition("<")[0].partition("::")
    return outer if separator else ""
