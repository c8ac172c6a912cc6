"""Compares the ids in a built wheel with the policy."""

import dataclasses
import re
from collections import defaultdict
from collections.abc import Iterator, Sequence

from coimport.isolation.modules import Module
from coimport.model.findings import Finding, Severity
from coimport_buildcfg.policy import TagPolicy
from coimport_buildcfg.tags import MARK, mark_of

_DEFAULT_ID = re.compile(
    r"__pybind11_internals_v\d+(_(gcc_cygwin|gcc|clang|icc|msvc|mingw|pgi|system|unknown))?"
    r"(_(libstdcpp|libcpp|md_|mt_|none_|mscver|cxxabi|debug)\w*)?(_without_thread)?__"
)
# Releases before 2.6 ignore the macro. Later ones kept internals version 4 for years, so an id cannot tell them apart.
_MAYBE_TOO_OLD = re.compile(r"__pybind11_internals_v[1-4]_")


def is_default_id(pybind11_id: str) -> bool:
    return bool(_DEFAULT_ID.fullmatch(pybind11_id))


def entangled(modules: Sequence[Module], policy: TagPolicy) -> list[tuple[str, ...]]:
    """Modules that were to stay apart, but hold binding code that was compiled only once: a helper library's."""
    holders = _holders(modules)
    return [tuple(names) for names in holders.values() if len({policy.tag_for(name) for name in names}) > 1]


def corrected(modules: Sequence[Module], policy: TagPolicy) -> TagPolicy:
    """The policy with what the wheel shows: where each misnamed target went, and whose own id leaves two."""
    rightful = {mark_of(tag) for module in modules if (tag := policy.tag_for(module.name))}
    solitary = {mark_of(TagPolicy(policy.distribution).tag_for(module.name) or "") for module in modules}
    renames = {mark: names[0] for mark, names in _holders(modules).items() if mark not in rightful | solitary}
    mixed = {module.name for module in modules if len(module.ids) > 1 and _own_ids(module)}
    overruled = tuple(sorted({*policy.overruled, *mixed}))
    return dataclasses.replace(policy, renames={**renames, **policy.renames}, overruled=overruled)


def prove(modules: Sequence[Module], policy: TagPolicy, scripts: str) -> list[Finding]:
    """`scripts` is the text of the project's build scripts. Modules with one fault share a finding."""
    findings: dict[tuple[str, str], list[tuple[Module, Finding]]] = defaultdict(list)
    for module in modules:
        for finding in _judge(module, policy, scripts):
            findings[finding.rule, finding.mechanism].append((module, finding))
    return [_merged(each) for each in findings.values()]


def _judge(module: Module, policy: TagPolicy, scripts: str) -> Iterator[Finding]:
    tag, ids = policy.tag_for(module.name), sorted(module.ids)
    if tag is None and not module.marks:
        return
    if tag and module.marks == {mark_of(tag)} and len(ids) <= 1 and all(MARK.search(each) for each in ids):
        return
    keep = f'If it must use another package\'s types, add keep = ["{module.name}"] to [tool.coimport.isolation].'
    if len(ids) > 1:
        yield _error(
            f"holds {len(ids)} pybind11 ids: {', '.join(ids)}",
            "Part of its code was compiled with another id, and the link order decides which one it uses.",
            f"Compile every library that includes pybind11 as a target of this build, not beforehand. {keep}",
        )
    elif module.marks and (tag is None or module.marks != {mark_of(tag)}) and not _is_opted_in(policy, module, scripts):
        yield _error(
            f"got {ids[0] if ids else 'a nanobind domain'}, but the isolation settings ask for another",
            "Its build target could not be matched to its import name, or it shares a library with a kept module.",
            "Put the modules that share a helper library in one group, or keep them all.",
        )
    elif ids and is_default_id(ids[0]):
        too_old = "pybind11 before 2.6 ignores PYBIND11_COMPILER_TYPE. " if _MAYBE_TOO_OLD.match(ids[0]) else ""
        yield _error(
            f"still has the default id {ids[0]}",
            f"{too_old}The macro has no effect on a file that is prebuilt or built by a separate CMake run, "
            "or if the project sets it to the compiler's name.",
            f"{'Require pybind11 2.6 or newer. ' if too_old else ''}`coimport isolate` prints lines that set the id "
            f"in the project's own build. {keep}",
        )
    elif not ids and "NB_DOMAIN" not in scripts:
        yield _error("still has nanobind's default domain", "NB_DOMAIN did not reach its sources.", keep)
    elif policy.overrules(module.name) and (len(policy.group_of(module.name)) > 1 or not ids):
        yield _error(
            "sets its own id, so it cannot share the id of its group",
            "A #define in the sources wins over any build setting.",
            "Put #ifndef PYBIND11_COMPILER_TYPE around that #define.",
        )
    else:
        yield Finding(
            "own-id",
            Severity.WARNING,
            f"keeps the {f'id {ids[0]}' if ids else 'nanobind domain'} that the project itself sets",
            mechanism="coimport leaves a project's own choice in place, since another wheel may rely on it.",
            today="None needed, if no other project uses that value.",
            maintainers="Remove the setting to let coimport choose an id for each module.",
        )


def _is_opted_in(policy: TagPolicy, module: Module, scripts: str) -> bool:
    """A tag of coimport's kind that the project set itself."""
    is_written = "coimport_isolate" in scripts or all(mark in scripts for mark in module.marks)
    return is_written and len(module.marks) == 1 and not policy.overrules(module.name)


def _error(predicate: str, mechanism: str, maintainers: str) -> Finding:
    today = "Do not release this wheel as isolated."
    return Finding("not-isolated", Severity.ERROR, predicate, mechanism=mechanism, today=today, maintainers=maintainers)


def _merged(alike: Sequence[tuple[Module, Finding]]) -> Finding:
    (module, finding), others = alike[0], [module.name for module, _ in alike[1:]]
    rest = f" The same goes for {', '.join(others)}." if others else ""
    culprits = tuple(module.binary.culprit for module, _ in alike)
    return dataclasses.replace(finding, message=f"{module.name} {finding.message}.{rest}", culprits=culprits)


def _holders(modules: Sequence[Module]) -> dict[str, list[str]]:
    holders = defaultdict(list)
    for module in modules:
        for mark in sorted(module.marks):
            holders[mark].append(module.name)
    return holders


def _own_ids(module: Module) -> list[str]:
    return [each for each in module.ids if not MARK.search(each)]
