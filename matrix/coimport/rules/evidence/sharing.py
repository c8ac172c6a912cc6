"""Binaries that share a binding library's registry, and how to part them."""

import functools
from collections.abc import Callable, Collection, Sequence
from dataclasses import dataclass

from coimport.isolation.rewriting import Rewrite, with_own_ids
from coimport.model.binaries import Binary, short_id
from coimport.model.scenarios import Experiment
from coimport.rules.evidence.case import Case
from coimport.rules.evidence.hooks import keep_apart

OWN_COMPILER_TYPE = "give the module its own PYBIND11_COMPILER_TYPE (`coimport isolate` shows how)"


@dataclass(frozen=True)
class Registry:
    name: str
    prefix: str  # of its key in the interpreter
    keys: Callable[[Binary], Collection[str]]

    def is_shared(self, one: Binary, other: Binary) -> bool:
        return one != other and not set(self.keys(one)).isdisjoint(self.keys(other))


PYBIND11 = Registry("pybind11's internals", "__pybind11_internals_", lambda binary: binary.pybind11_ids)
NANOBIND = Registry("nanobind's internals", "__nb_internals_", lambda binary: ["any"] if binary.uses_nanobind else [])
SWIG = Registry("SWIG's type table", "swig_runtime_data", lambda binary: binary.swig_tables)


def sharers(case: Case, binary: Binary, registry: Registry = PYBIND11) -> list[Binary]:
    """List the loaded binaries that share the registry with `binary`.

    They are those of other distributions, or else those of its own that another import brought in.
    """
    same = [other for other in case.loaded if registry.is_shared(binary, other)]
    if foreign := [other for other in same if other.distribution != binary.distribution]:
        return foreign
    companions: set[str] = set()
    for step in case.attempt.steps:
        if binary.path in step.loaded:
            companions.update(step.loaded)
    return [other for other in same if other.path not in companions]


def family(case: Case, binary: Binary, other: Binary, registry: Registry) -> list[Binary]:
    """List what goes with `binary` when it is parted from `other`: its own wheel, and those built on or under it."""
    if binary.distribution == other.distribution:
        return [binary]
    members = []
    for candidate in case.inventory.binaries:
        if candidate != binary and not registry.is_shared(binary, candidate):
            continue
        owner = candidate.distribution
        if owner == other.distribution or not case.are_related(owner, binary.distribution):
            continue
        if owner == binary.distribution or not case.are_related(owner, other.distribution):
            members.append(candidate)
    return members


def parting(case: Case, pairs: Sequence[tuple[Binary, Binary]], registry: Registry) -> Callable[[], list[Experiment]]:
    """Make on demand, for each pair, the experiment that keeps the first apart from the second."""
    return lambda: [_kept_apart(case, binary, other, registry) for binary, other in pairs]


def _kept_apart(case: Case, binary: Binary, other: Binary, registry: Registry) -> Experiment:
    members = family(case, binary, other, registry)
    library_owners = {member.distribution for member in members if not member.module}
    modules = set()
    for candidate in case.inventory.binaries:
        if candidate.module and (candidate in members or candidate.distribution in library_owners):
            modules.add(candidate.module)
    if registry is SWIG:  # its older wrappers import the module from their own folder, with no package
        modules |= {module.rpartition(".")[2] for module in modules}
    who = binary.module if binary.distribution == other.distribution else binary.distribution
    return keep_apart(f"with {registry.name} kept apart for {who}", modules, registry.prefix)


def id_repairs(case: Case, first: Binary, second: Binary) -> tuple[Callable[[], Rewrite], ...]:
    return tuple(
        functools.partial(with_own_ids, family(case, one, other, PYBIND11), case.read, one.distribution)
        for one, other in both_ways(first, second)
    )


def both_ways(first: Binary, second: Binary) -> list[tuple[Binary, Binary]]:
    return [(first, second), (second, first)]


def common_id(first: Binary, second: Binary) -> str:
    for internals_id in first.pybind11_ids:
        if internals_id in second.pybind11_ids:
            return short_id(internals_id)
    return ""


def pair(first: Binary, second: Binary) -> str:
    """Name two binaries, by distribution where that tells them apart."""
    if first.distribution == second.distribution:
        return f"{first.module or first.name} and {second.module or second.name}"
    return f"{first.distribution} and {second.distribution}"
