from coimport.diagnose.case import Case, Cause, passed
from coimport.diagnose.frames import culprits_of, faulting_stack, libraries_on
from coimport.diagnose.sharing import OWN_COMPILER_TYPE, common_id, pair, sharers
from coimport.model.binaries import Binary
from coimport.model.scenarios import Status


def explain(case: Case) -> Cause | None:
    """Healthy modules share internals every day, so this needs the experiment, or both modules on the stack."""
    on_stack = libraries_on(faulting_stack(case.attempt))
    involved = [*on_stack, *(culprit.file for culprit in culprits_of(case.attempt, case.inventory))]
    bound = [binary for binary in case.loaded if binary.pybind11_ids and sharers(case, binary)]
    if not bound:
        return None
    first = min(bound, key=lambda binary: [*involved, binary.path].index(binary.path))
    second = min(reversed(sharers(case, first)), key=lambda binary: binary.path not in on_stack)
    # An exception in the experiment says only that the modules need each other's types.
    undecided = case.separated is None or case.separated.status is Status.EXCEPTION
    if not passed(case.separated) and not (undecided and second.path in on_stack):
        return None
    first, second = sorted((first, second), key=lambda binary: not _has_checked_containers(binary))
    return Cause(
        "shared-internals",
        f"{pair(first, second)} share pybind11's internals, and {_disagreement(first, second)}",
        (first.culprit, second.culprit),
        f"Both have the internals id {common_id(first, second)}, so each works on C++ objects that the other made."
        + (" With the internals kept apart, the same scenario passes." if passed(case.separated) else ""),
        "use them in separate processes, or pin a version of one that has another internals id",
        OWN_COMPILER_TYPE,
        proven=passed(case.separated),
    )


def _has_checked_containers(binary: Binary) -> bool:
    return any("11__gnu_debug" in names for names in binary.symbols.imports.values())


def _disagreement(first: Binary, second: Binary) -> str:
    if _has_checked_containers(first) and not _has_checked_containers(second):
        return f"{first.name} is built with _GLIBCXX_DEBUG, which changes their layout"
    if first.cxx_runtime and second.cxx_runtime and first.cxx_runtime != second.cxx_runtime:
        return f"use different C++ runtimes: {first.cxx_runtime} and {second.cxx_runtime}"
    return "do not agree on what is in them"
