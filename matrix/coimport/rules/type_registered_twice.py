"""Two modules that bind one C++ type in a registry that they share."""

import re
from collections.abc import Iterator

from coimport.model.binaries import Binary
from coimport.model.faults import LostNames
from coimport.rules.evidence.case import Case, Cause
from coimport.rules.evidence.rule import Merge, Rule
from coimport.rules.evidence.sharing import (
    NANOBIND,
    OWN_COMPILER_TYPE,
    PYBIND11,
    Registry,
    both_ways,
    id_repairs,
    pair,
    parting,
)
from coimport.support.searching import holds

_PYBIND11 = re.compile(r'type "([^"]+)" is already registered')
_NANOBIND = re.compile(r"nanobind: type '([^']+)' was already registered")
_LOST = re.compile(r"(?:module '\S+' has no attribute '|cannot import name ')(\w+)")


def explain(case: Case) -> Iterator[Cause]:
    attempt = case.attempt
    message = attempt.error.message if attempt.error else ""
    lost = _LOST.findall(message)
    if isinstance(attempt.how, LostNames):
        lost = [name.rpartition(".")[2] for name in attempt.how.names]
    # pybind11 raises. nanobind only warns, and the module goes without the class.
    if refusal := _PYBIND11.search(attempt.error_text):
        yield from _cause(case, refusal[1], PYBIND11, is_certain=True)
    elif names := _NANOBIND.findall(attempt.output):
        missed = [name for name in names if name in lost or re.search(rf"\b{re.escape(name)}\b", message)]
        yield from _cause(case, (missed or names)[0], NANOBIND, is_certain=bool(missed))
    elif lost:  # a release build of nanobind does not even warn
        for registry in (NANOBIND, PYBIND11):
            if any(registry.keys(binary) and _offers(case, binary, lost[0]) for binary in case.loaded):
                yield from _cause(case, lost[0], registry, is_certain=False)


def _offers(case: Case, binary: Binary, name: str) -> bool:
    if name in case.attempt.names.get(binary.path, "").split():
        return True
    return any(holder.endswith(f".{name}") for holder in case.attempt.members.get(binary.path, {}))


def _binders(case: Case, bound: str, registry: Registry) -> tuple[Binary, Binary] | None:
    """Find the module that bound the type first, and the one that was refused."""
    pattern = re.compile(re.escape(bound.encode()) + rb"\0")
    holders = [binary for binary in case.loaded if registry.keys(binary) and holds(case.locate(binary.path), pattern)]
    second = case.binaries.get(case.attempt.extension or "")
    if not second:
        if not holders:
            return None
        lacking = [holder for holder in holders if not _offers(case, holder, bound)]
        second = (lacking or holders)[-1]
    if second.path in case.attempt.reinitialised:
        return None  # it met its own first copy
    others = [binary for binary in case.loaded if registry.is_shared(second, binary)]
    if not others:
        return None
    # In the other order it is the other module's turn to be refused.
    refused = case.reverse.extension if case.reverse else None

    def likelihood(other: Binary) -> tuple[bool, bool, bool]:
        return other.path == refused, other in holders, other.distribution != second.distribution

    return max(others, key=likelihood), second


def _cause(case: Case, bound: str, registry: Registry, *, is_certain: bool) -> Iterator[Cause]:
    binders = _binders(case, bound, registry)
    if not binders:
        return
    first, second = binders
    mechanism = f"They share {registry.name}, whose registry takes each C++ type once."
    if registry is PYBIND11:
        library = "pybind11"
        upstream = f"bind it with py::module_local(), or {OWN_COMPILER_TYPE}"
    else:
        library = "nanobind"
        upstream = "give the module its own NB_DOMAIN"
        mechanism += " The module that comes second silently goes without the class."
    yield Cause(
        RULE.name,
        f"{pair(second, first)} both bind the C++ type {bound}, in one {library} registry",
        (second.culprit, first.culprit),
        mechanism,
        "use them in separate processes, or pin a version of one that does not bind this type",
        upstream,
        experiments=parting(case, both_ways(second, first), registry),
        is_certain=is_certain,
        is_likely=True,
        hazard=f"{pair(second, first)} both bind the C++ type {bound}",
        repairs=id_repairs(case, second, first) if registry is PYBIND11 else (),
    )


RULE = Rule(
    "type-registered-twice",
    summary="Two modules bind one C++ type in one pybind11 or nanobind registry",
    mechanism="Modules with the same internals id share one registry of bound types, keyed by the type's C++ "
    "name. The second module to bind a name is refused, so the import fails in either order. nanobind only warns, and "
    "the class goes missing.",
    example="scipy 1.15.0 and highspy 1.9.0 both bind HiGHS's `ObjSense` (scipy/scipy#22257). scipy 1.15.1 does "
    "not clash.",
    today="Pin a release of one that does not bind the type, or use separate processes.",
    maintainers="Bind the type with `py::module_local()`, or give the module its own id with `coimport isolate`.",
    explain=explain,
    rank=10,
    merge=Merge.ANY_CULPRIT_IN_COMMON,
    stems_from="shared-internals",
)
