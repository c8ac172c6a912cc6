import re
from collections.abc import Iterator

from coimport.rules.evidence.case import Case, Cause
from coimport.rules.evidence.rule import Rule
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
_LOST = re.compile(r"(?:missing from \S+: |module '\S+' has no attribute '|cannot import name ')(\w+)")


def explain(case: Case) -> Iterator[Cause]:
    attempt = case.attempt
    # pybind11 raises. nanobind only warns, and the module goes without the class.
    if refusal := _PYBIND11.search(f"{attempt.detail}\n{attempt.python_stack}"):
        yield from _cause(case, refusal[1], PYBIND11, is_certain=True)
    elif names := _NANOBIND.findall(attempt.output):
        missed = [name for name in names if re.search(rf"\b{re.escape(name)}\b", attempt.detail)]
        yield from _cause(case, (missed or names)[0], NANOBIND, is_certain=bool(missed))
    elif lost := _LOST.search(attempt.detail):  # a release build of nanobind does not even warn
        for registry in (NANOBIND, PYBIND11):
            if any(registry.keys(each) and lost[1] in attempt.names.get(each.path, "").split() for each in case.loaded):
                yield from _cause(case, lost[1], registry, is_certain=False)


def _cause(case: Case, bound: str, registry: Registry, *, is_certain: bool) -> Iterator[Cause]:
    pattern = re.compile(re.escape(bound.encode()) + rb"\0")
    holders = [each for each in case.loaded if registry.keys(each) and holds(case.locate(each.path), pattern)]
    lacking = [each for each in holders if bound not in case.attempt.names.get(each.path, "").split()]
    second = case.binaries.get(case.attempt.extension or "") or next(reversed(lacking or holders), None)
    if not second or not (others := [each for each in case.loaded if registry.is_shared(second, each)]):
        return
    # In the other order it is the other module's turn to be refused.
    refused = case.reverse.extension if case.reverse else None
    first = max(
        others, key=lambda each: (each.path == refused, each in holders, each.distribution != second.distribution)
    )
    is_pybind11 = registry is PYBIND11
    library = "pybind11" if is_pybind11 else "nanobind"
    yield Cause(
        RULE.name,
        f"{pair(second, first)} both bind the C++ type {bound}, in one {library} registry",
        (second.culprit, first.culprit),
        f"They share {registry.name}, whose registry takes each C++ type once."
        + ("" if is_pybind11 else " The module that comes second silently goes without the class."),
        "use them in separate processes, or pin a version of one that does not bind this type",
        f"bind it with py::module_local(), or {OWN_COMPILER_TYPE}"
        if is_pybind11
        else "give the module its own NB_DOMAIN",
        experiments=parting(case, both_ways(second, first), registry),
        is_certain=is_certain,
        is_likely=True,
        hazard=f"{pair(second, first)} both bind the C++ type {bound}",
        repairs=id_repairs(case, second, first) if is_pybind11 else (),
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
)
