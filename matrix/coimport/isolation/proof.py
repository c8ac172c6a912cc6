"""Compares the ids in a built wheel with the policy."""

import re
from collections import defaultdict
from collections.abc import Iterable, Sequence
from dataclasses import replace
from enum import Enum, auto

from coimport.isolation.default_id import is_default_id
from coimport.isolation.modules import Module
from coimport.model.findings import Finding, Severity
from coimport_buildcfg.policy import TagPolicy
from coimport_buildcfg.tags import MARK, mark_of, module_tag

# Releases before 2.6 ignore the macro. Later ones kept internals version 4 for years, so an id cannot tell them apart.
_MAYBE_TOO_OLD = re.compile(r"__pybind11_internals_v[1-4]_")


class Fault(Enum):
    """How a module's id differs from the one that the policy gives it."""

    SEVERAL_IDS = auto()
    WRONG_TAG = auto()
    DEFAULT_ID = auto()
    OLD_DEFAULT_ID = auto()  # of a pybind11 that may be too old to take a tag
    DEFAULT_DOMAIN = auto()
    OWN_ID_IN_GROUP = auto()
    OWN_ID = auto()


def has_error(findings: Iterable[Finding]) -> bool:
    return any(finding.severity is Severity.ERROR for finding in findings)


def entangled(modules: Sequence[Module], policy: TagPolicy) -> list[list[str]]:
    """Find modules that were to stay apart, but hold binding code that was compiled only once: a helper library's."""
    sharers = []
    for names in _holders(modules).values():
        if len(set(map(policy.tag_for, names))) > 1:
            sharers.append(names)
    return sharers


def corrected(modules: Sequence[Module], policy: TagPolicy) -> TagPolicy:
    """Add to the policy what the wheel shows: where each misnamed target went, and whose own id leaves two."""
    known_marks, overruled = set(), set(policy.overruled)
    for module in modules:
        known_marks.add(mark_of(module_tag(policy.distribution, module.name)))
        if tag := policy.tag_for(module.name):
            known_marks.add(mark_of(tag))
        if len(module.ids) > 1 and not all(map(MARK.search, module.ids)):
            overruled.add(module.name)
    renames = {mark: names[0] for mark, names in _holders(modules).items() if mark not in known_marks}
    return replace(policy, renames={**renames, **policy.renames}, overruled=tuple(sorted(overruled)))


def prove(modules: Sequence[Module], policy: TagPolicy, scripts: str) -> list[Finding]:
    """Make one finding for each fault. `scripts` is the text of the project's build scripts."""
    faulty: dict[Fault, list[Module]] = defaultdict(list)
    for module in modules:
        if fault := _fault_of(module, policy, scripts):
            faulty[fault].append(module)
    return [_finding(fault, alike) for fault, alike in faulty.items()]


def _holders(modules: Sequence[Module]) -> dict[str, list[str]]:
    """Map each mark to the modules that hold it."""
    holders = defaultdict(list)
    for module in modules:
        for mark in sorted(module.marks):
            holders[mark].append(module.name)
    return holders


def _fault_of(module: Module, policy: TagPolicy, scripts: str) -> Fault | None:
    tag = policy.tag_for(module.name)
    if tag is None and not module.marks:
        return None
    if len(module.ids) > 1:
        return Fault.SEVERAL_IDS
    pybind11_id = min(module.ids, default="")
    has_right_mark = tag is not None and module.marks == {mark_of(tag)}
    if has_right_mark and (not pybind11_id or MARK.search(pybind11_id)):
        return None
    if module.marks and not has_right_mark and not _is_opted_in(module, policy, scripts):
        return Fault.WRONG_TAG
    if is_default_id(pybind11_id):
        return Fault.OLD_DEFAULT_ID if _MAYBE_TOO_OLD.match(pybind11_id) else Fault.DEFAULT_ID
    if not pybind11_id and "NB_DOMAIN" not in scripts:
        return Fault.DEFAULT_DOMAIN
    if policy.overrules(module.name) and (len(policy.group_of(module.name)) > 1 or not pybind11_id):
        return Fault.OWN_ID_IN_GROUP
    return Fault.OWN_ID


def _is_opted_in(module: Module, policy: TagPolicy, scripts: str) -> bool:
    """Say whether the module has a tag of coimport's kind that the project set itself."""
    if len(module.marks) != 1 or policy.overrules(module.name):
        return False
    return "coimport_isolate" in scripts or min(module.marks) in scripts


def _finding(fault: Fault, modules: Sequence[Module]) -> Finding:
    first, *others = modules
    predicate, mechanism, maintainers = _words(fault, first)
    message = f"{first.name} {predicate}."
    if others:
        message += f" The same goes for {', '.join(module.name for module in others)}."
    culprits = tuple(module.binary.culprit for module in modules)
    if fault is Fault.OWN_ID:
        finding = Finding("own-id", Severity.WARNING, message, culprits)
        today = "None needed, if no other project uses that value."
    else:
        finding = Finding("not-isolated", Severity.ERROR, message, culprits)
        today = "Do not release this wheel as isolated."
    return replace(finding, mechanism=mechanism, today=today, maintainers=maintainers)


def _words(fault: Fault, module: Module) -> tuple[str, str, str]:
    """Say what the module has, how that comes about, and what its maintainers can do."""
    ids = ", ".join(sorted(module.ids))
    keep = f'If it must use another package\'s types, add keep = ["{module.name}"] to [tool.coimport.isolation].'
    no_effect = (
        "The macro has no effect on a file that is prebuilt or built by a separate CMake run, "
        "or if the project sets it to the compiler's name."
    )
    set_it_yourself = f"`coimport isolate` prints lines that set the id in the project's own build. {keep}"
    return {
        Fault.SEVERAL_IDS: (
            f"holds {len(module.ids)} pybind11 ids: {ids}",
            "Part of its code was compiled with another id, and the link order decides which one it uses.",
            f"Compile every library that includes pybind11 as a target of this build, not beforehand. {keep}",
        ),
        Fault.WRONG_TAG: (
            f"got {ids or 'a nanobind domain'}, but the isolation settings ask for another",
            "Its build target could not be matched to its import name, or it shares a library with a kept module.",
            "Put the modules that share a helper library in one group, or keep them all.",
        ),
        Fault.DEFAULT_ID: (f"still has the default id {ids}", no_effect, set_it_yourself),
        Fault.OLD_DEFAULT_ID: (
            f"still has the default id {ids}",
            f"pybind11 before 2.6 ignores PYBIND11_COMPILER_TYPE. {no_effect}",
            f"Require pybind11 2.6 or newer. {set_it_yourself}",
        ),
        Fault.DEFAULT_DOMAIN: ("still has nanobind's default domain", "NB_DOMAIN did not reach its sources.", keep),
        Fault.OWN_ID_IN_GROUP: (
            "sets its own id, so it cannot share the id of its group",
            "A #define in the sources wins over any build setting.",
            "Put #ifndef PYBIND11_COMPILER_TYPE around that #define.",
        ),
        Fault.OWN_ID: (
            f"keeps the {f'id {ids}' if ids else 'nanobind domain'} that the project itself sets",
            "coimport leaves a project's own choice in place, since another wheel may rely on it.",
            "Remove the setting to let coimport choose an id for each module.",
        ),
    }[fault]
