import re

from coimport.rules.evidence.case import Case, Cause
from coimport.rules.evidence.frames import culprits_of
from coimport.rules.evidence.rule import Rule
from coimport.rules.evidence.sharing import OWN_COMPILER_TYPE, pair, sharers

_REFUSAL = re.compile(r'type "([^"]+)" is already registered')


def explain(case: Case) -> Cause | None:
    refusal = _REFUSAL.search(case.attempt.detail) or _REFUSAL.search(case.attempt.output)
    if not refusal:
        return None
    second = case.binaries.get(case.attempt.extension or "")
    candidates = sharers(case, second) if second else []
    # In the other order it is the other module's turn to be refused.
    refused = case.reverse.extension if case.reverse else None
    first = next((each for each in candidates if each.path == refused), candidates[-1] if candidates else None)
    who = pair(second, first) if first and second else "two modules"
    return Cause(
        "type-registered-twice",
        f"{who} both bind the C++ type {refusal[1]}, in one pybind11 registry",
        (second.culprit, first.culprit) if first and second else culprits_of(case.attempt, case.inventory),
        "Modules with the same internals id share one type registry, and it takes each C++ type once.",
        "use them in separate processes, or pin a version of one that does not bind this type",
        f"bind it with py::module_local(), or {OWN_COMPILER_TYPE}",
    )


RULE = Rule(
    "type-registered-twice",
    summary="Two modules bind one C++ type in one pybind11 registry",
    mechanism="Modules with the same internals id share one registry of bound types, keyed by the type's C++ "
    "name. The second module to bind a name is refused, so the import fails in either order.",
    example="scipy 1.15.0 and highspy 1.9.0 both bind HiGHS's `ObjSense` (scipy/scipy#22257). scipy 1.15.1 does "
    "not clash.",
    today="Pin a release of one that does not bind the type, or use separate processes.",
    maintainers="Bind the type with `py::module_local()`, or give the module its own id with `coimport isolate`.",
    explain=explain,
)
