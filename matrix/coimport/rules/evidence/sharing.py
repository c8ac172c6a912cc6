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
NANOBIND = Registry("nanobind's internals", "__nb_internals_", lambda binary: ["any"] * binary.uses_nanobind)
SWIG = Registry("SWIG's type table", "swig_runtime_data", lambda binary: binary.swig_tables)


def sharers(case: Case, binary: Binary, registry: Registry = PYBIND11) -> list[Binary]:
    """Those of other distributions, or else those of its own that another import brought in."""
    same = [other for other in case.loaded if registry.is_shared(binary, other)]
    companions = {path for step in case.attempt.steps if binary.path in step.loaded for path in step.loaded}
    foreign = [other for other in same if other.distribution != binary.distribution]
    return foreign or [other for other in same if other.path not in companions]


def family(case: Case, binary: Binary, other: Binary, registry: Registry) -> list[Binary]:
    """What must go with `binary` when it is parted from `other`: its own wheel, and the wheels built on or under it."""
    if binary.distribution == other.distribution:
        return [binary]
    return [
        each
        for each in case.inventory.binaries
        if (each == binary or registry.is_shared(binary, each))
        and each.distribution != other.distribution
        and case.are_related(each.distribution, binary.distribution)
        and (each.distribution == binary.distribution or not case.are_related(each.distribution, other.distribution))
    ]


def parting(case: Case, pairs: Sequence[tuple[Binary, Binary]], registry: Registry) -> Callable[[], list[Experiment]]:
    """For each pair, the experiment that keeps the first apart from the second."""

    def experiment(binary: Binary, other: Binary) -> Experiment:
        members = family(case, binary, other, registry)
        owners = {each.distribution for each in members if not each.module}
        modules = {each.module for each in case.inventory.binaries if each in members or each.distribution in owners}
        if registry is SWIG:  # its older wrappers import the module from their own folder, with no package
            modules |= {module.rpartition(".")[2] for module in modules if module}
        who = binary.module if binary.distribution == other.distribution else binary.distribution
        return keep_apart(f"with {registry.name} kept apart for {who}", filter(None, modules), registry.prefix)

    return lambda: [experiment(*pair) for pair in pairs]


def id_repairs(case: Case, first: Binary, second: Binary) -> tuple[Callable[[], Rewrite], ...]:
    return tuple(
        functools.partial(with_own_ids, family(case, one, other, PYBIND11), case.read, one.distribution)
        for one, other in ((first, second), (second, first))
    )


def both_ways(first: Binary, second: Binary) -> list[tuple[Binary, Binary]]:
    return [(first, second), (second, first)]


def common_id(first: Binary, second: Binary) -> str:
    return short_id(next((each for each in first.pybind11_ids if each in second.pybind11_ids), ""))


def pair(first: Binary, second: Binary) -> str:
    """Two binaries, named by distribution where that tells them apart."""
    if first.distribution == second.distribution:
        return f"{first.module or first.name} and {second.module or second.name}"
    return f"{first.distribution} and {second.distribution}"
