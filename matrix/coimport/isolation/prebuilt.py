"""Gives the modules of a finished wheel their own pybind11 ids, with no compiler."""

import functools
import itertools
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from pathlib import Path

from coimport.errors import IncompleteError
from coimport.isolation.advice import comparison_findings
from coimport.isolation.candidate import Candidate
from coimport.isolation.comparison import Comparison, Grouping
from coimport.isolation.default_id import is_default_id
from coimport.isolation.foreign import ForeignType, is_in_own_namespace, unbound_types
from coimport.isolation.given_wheels import Company, read_whole, target_of
from coimport.isolation.id_bytes import new_id
from coimport.isolation.importing import ImportReport, Setup
from coimport.isolation.links import Link, Tie, helper_links, inheritance_links, namesake_links
from coimport.isolation.modules import Module, binding_modules
from coimport.isolation.neighbours import Neighbours, find_neighbours
from coimport.isolation.proof import has_error
from coimport.isolation.retagging import has_note, new_ids, opened_helpers, write_retagged
from coimport.isolation.siblings import bind_the_same
from coimport.isolation.usage import UsageOn
from coimport.model.binaries import Inventory
from coimport.model.config import Isolation, Scope
from coimport.model.findings import Finding, Severity
from coimport.model.targets import Depth
from coimport.support import progress
from coimport.support.files import digest_of
from coimport.support.words import some
from coimport_buildcfg.policy import TagPolicy

_REBUILD = "Build it from source with `coimport build`."


@dataclass(frozen=True)
class IsolatedWheel:
    wheel: Path  # the given one, if nothing had to change
    inventory: Inventory
    findings: tuple[Finding, ...]  # with an error among them, the wheel is not to be used
    depth: Depth = Depth.SCANNED
    notes: tuple[str, ...] = ()  # what could not be compared


def isolate_wheel(
    wheel: Path, given: Mapping[Path, Inventory], isolation: Isolation, usage_on: UsageOn, scratch: Path
) -> IsolatedWheel:
    """Leave an isolated copy of `wheel`, one of `given`, under `scratch`. Raises if an id cannot be changed whole."""
    inventory, distribution = given[wheel], given[wheel].distributions[0]
    all_modules = binding_modules(wheel, inventory)
    findings = list(_unchangeable(all_modules, is_ours=has_note(distribution.files)))
    modules = [module for module in all_modules if any(map(is_default_id, module.ids))]
    scope = Scope.MODULE if isolation.scope is Scope.NONE else isolation.scope
    asked = TagPolicy(distribution.name, scope.value, isolation.groups, isolation.keep)
    if has_error(findings) or not any(asked.tag_for(module.name) for module in modules):
        return IsolatedWheel(wheel, inventory, tuple(findings))

    progress.announce(f"isolating {wheel.name}")
    target = target_of(wheel, modules[0].binary)
    company, usage = Company.of(wheel, given, target), usage_on(target)
    original = Setup((str(wheel), *company.dependencies))
    comparison = Comparison(original, target, usage, company.dependencies)
    retagged = functools.partial(_retagged, wheel, modules, scratch)
    first = retagged(asked)
    before = _required(comparison.before(first), wheel)
    known = _links_in_the_bytes(first, before, _required(comparison.after(first), wheel))
    settled = Grouping(comparison, retagged, isolation).settle(first, known)
    if not settled.is_grouped:
        return IsolatedWheel(wheel, inventory, (*comparison_findings(settled, [], asked), *findings))

    candidate = settled.candidate
    after = _required(comparison.after(candidate), wheel)
    neighbours = find_neighbours(modules, target, original.requirements, [*company.related(), usage.peers])
    rewritten = read_whole(candidate.wheel)
    _prove_bytes(candidate, rewritten)
    _prove_live(candidate, rewritten, after, neighbours)
    foreign = [*comparison.foreign_types(candidate, neighbours), *_unbound(candidate, before, after)]
    findings += comparison_findings(settled, foreign, asked)

    depth, notes = after.depth, comparison.notes
    if unseen := [module for module in candidate.isolated if module.name in after.errors.keys() & before.errors]:
        findings.append(_unproved(unseen, after))
        depth = Depth.SCANNED
    if neighbours.unseen:
        notes.append(f"{distribution.name} was not compared beside {some(neighbours.unseen)}: it did not install.")
    return IsolatedWheel(candidate.wheel, rewritten, tuple(findings), depth, tuple(notes))


def _unchangeable(modules: Sequence[Module], *, is_ours: bool) -> Iterator[Finding]:
    for module in modules:
        ids, culprits = sorted(module.ids), (module.binary.culprit,)
        if len(ids) > 1:
            message = f"{module.name} has {len(ids)} pybind11 ids, so coimport cannot give it one: {', '.join(ids)}."
            fix = "Compile all of its code with the same pybind11 and the same flags."
            yield Finding("not-isolated", Severity.ERROR, message, culprits, maintainers=fix)
        elif module.marks:
            continue
        elif not ids:
            message = f"{module.name} uses nanobind, whose domain can be set only in a build. It was left as it is."
            yield Finding("not-isolated", Severity.WARNING, message, culprits, maintainers=_REBUILD)
        elif not is_default_id(ids[0]) and not is_ours:
            yield Finding("own-id", Severity.WARNING, f"{module.name} already has its own id, {ids[0]}.", culprits)


def _retagged(wheel: Path, modules: Sequence[Module], scratch: Path, policy: TagPolicy) -> Candidate:
    copy = scratch / digest_of(policy.groups)[:8] / wheel.name
    write_retagged(wheel, modules, policy, copy)
    ids, default_ids = {}, {}
    for module in modules:
        (ids[module.name],) = module.ids
        if tag := policy.tag_for(module.name):
            ids[module.name], default_ids[module.name] = new_id(ids[module.name], tag), module.ids
    apart = []
    for one, other in itertools.permutations(modules, 2):
        if one.ids == other.ids and policy.tag_for(one.name) != policy.tag_for(other.name):
            apart.append((one, other))
    return Candidate(copy, policy, tuple(modules), ids, default_ids, tuple(apart))


def _required(report: ImportReport, wheel: Path) -> ImportReport:
    if report.obstacle:
        hint = "coimport imports the wheel to prove that it still works. Make its dependencies installable."
        raise IncompleteError(f"cannot import {wheel.name}: {report.obstacle}", hint)
    return report


def _links_in_the_bytes(candidate: Candidate, before: ImportReport, after: ImportReport) -> list[Link]:
    """The modules share an id today, so it is safe to keep together any that may need it."""
    links = inheritance_links(candidate.apart, before.inherits)
    compatible = []
    for one, other in candidate.apart:
        if one.name > other.name:
            continue
        if any(part.binary.pybind11_ids and part in other.parts for part in one.parts):
            links += helper_links([(one.name, other.name)])
        elif opened := opened_helpers(one):
            links.append(Link(one.name, other.name, f"and {other.name} may both load {opened[0].path}", Tie.HELPER))
        elif not bind_the_same(one, other, candidate, after):
            compatible.append((one, other))
    return links + namesake_links(compatible, "a build from source would tell more")


def _prove_bytes(candidate: Candidate, rewritten: Inventory) -> None:
    wanted = new_ids(candidate.modules, candidate.policy)
    for binary in rewritten.binaries:
        if binary.path in wanted and binary.pybind11_ids != wanted[binary.path]:
            raise IncompleteError(f"cannot give {binary.path} its own pybind11 id: an old id is still in it", _REBUILD)


def _prove_live(candidate: Candidate, rewritten: Inventory, after: ImportReport, neighbours: Neighbours) -> None:
    """An old id may rightly live on in a kept module or in a dependency, but not in place of the new one."""
    expected = neighbours.ids.union(*(binary.pybind11_ids for binary in rewritten.binaries))
    stray = [key for key in after.ids if key.startswith("__pybind11_internals_") and key not in expected]
    for module in candidate.isolated:
        if module.name in after.imported and candidate.ids[module.name] not in after.ids:
            stray += module.ids.intersection(after.ids)
    if stray:
        name = candidate.policy.distribution
        message = f"cannot give {name} its own pybind11 ids: once imported, it still uses {stray[0]}"
        raise IncompleteError(message, _REBUILD)


def _unbound(candidate: Candidate, before: ImportReport, after: ImportReport) -> Iterator[ForeignType]:
    for module in candidate.isolated:
        for found in unbound_types(module, [], after):
            # It may be one of the wheel's own types, which nobody got round to binding.
            is_harmless = found.name in before.unbound and is_in_own_namespace(found.name, candidate.modules, before)
            yield replace(found, is_error=not is_harmless)


def _unproved(modules: Sequence[Module], after: ImportReport) -> Finding:
    names = ", ".join(module.name for module in modules)
    return Finding(
        "not-isolated",
        Severity.WARNING,
        f"The new id of {names} was checked only in the file, since the import fails with the old id too: "
        f"{after.errors[modules[0].name]}",
        tuple(module.binary.culprit for module in modules),
    )
