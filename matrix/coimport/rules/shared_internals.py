"""Distributions whose modules have the same pybind11 internals id."""

import itertools
from collections.abc import Iterator

from coimport.model.binaries import Binary, short_id
from coimport.model.findings import Finding, Severity
from coimport.rules.evidence.case import Case, Cause
from coimport.rules.evidence.frames import culprits_of, faulting_stack, libraries_on
from coimport.rules.evidence.rule import Merge, Rule
from coimport.rules.evidence.sharing import (
    NANOBIND,
    OWN_COMPILER_TYPE,
    PYBIND11,
    Registry,
    both_ways,
    common_id,
    id_repairs,
    pair,
    parting,
    sharers,
)
from coimport.rules.evidence.wording import command, listed
from coimport.scan.process import Process, grouped, one_per_owner, owners


def hazards(process: Process) -> Iterator[Finding]:
    for internals_id, group in _sharing(process).items():
        sharers = one_per_owner(sorted(group, key=lambda binary: not _is_static(binary)))
        if len(sharers) < 2:
            continue
        message = f"{listed(owners(sharers))} share the pybind11 internals {short_id(internals_id)}"
        if _runtimes_differ(sharers):
            runtimes = listed([f"{sharer.distribution} has {_runtime(sharer)}" for sharer in sharers])
            message += f", but not one C++ runtime: {runtimes}. An exception that passes between them can crash."
            today = "run `coimport check` with exercises that throw; if it fails, use separate processes"
        else:
            message += (
                ". That is common. It breaks only if they bind one type, or disagree about exceptions or memory layout."
            )
            today = (
                "imports alone prove little here: give `coimport check` an --exercise that makes each throw from C++"
            )
        yield Finding(
            "shared-internals",
            Severity.WARNING,
            message,
            tuple(sharer.culprit for sharer in sharers),
            today=today,
            maintainers="give the module an id of its own (`coimport isolate`), unless it uses the other's bound types",
            reproduce=command("scan", sharers[:2]),
        )


def links(process: Process) -> Iterator[tuple[str, str]]:
    # Only a live process shows nanobind's domain, so all its users may share one.
    nanobind_users = [binary for binary in process.binaries if binary.uses_nanobind]
    for group in (*_sharing(process).values(), nanobind_users):
        yield from itertools.combinations(owners(group), 2)


def _sharing(process: Process) -> dict[str, list[Binary]]:
    return grouped(process.binaries, lambda binary: binary.pybind11_ids)


def _is_static(binary: Binary) -> bool:
    return (binary.cxx_runtime or "").endswith("(static)")


def _runtime(binary: Binary) -> str:
    over = f" over {binary.c_runtime}" if binary.c_runtime not in (None, "static", "ucrt") else ""
    return f"{binary.cxx_runtime or 'an unknown one'}{over}"


def _runtimes_differ(sharers: list[Binary]) -> bool:
    if any(map(_is_static, sharers)):  # two static runtimes are two runtimes, however alike
        return True
    return len({_runtime(sharer) for sharer in sharers if sharer.cxx_runtime}) > 1


def explain(case: Case) -> Iterator[Cause]:
    """Suspect each pair that shares a registry. Healthy modules do so every day, so only the experiment can tell."""
    involved = [culprit.file for culprit in culprits_of(case.attempt, case.inventory)]
    involved += libraries_on(faulting_stack(case.attempt))
    for registry in (PYBIND11, NANOBIND):
        yield from _causes_in(case, registry, involved)


def _causes_in(case: Case, registry: Registry, involved: list[str]) -> Iterator[Cause]:
    """Yield one for each pair of distributions, beginning with the files that are `involved` in the failure."""
    victims = [binary for binary in case.loaded if sharers(case, binary, registry)]
    victims.sort(key=lambda binary: involved.index(binary.path) if binary.path in involved else len(involved))
    seen = set()
    for victim in victims:
        latest_first = reversed(sharers(case, victim, registry))
        others = one_per_owner(sorted(latest_first, key=lambda binary: binary.path not in involved))
        for other in others:
            key = frozenset((victim.distribution, other.distribution))
            if key in seen:
                continue
            seen.add(key)
            # Among several, parting the victim would cure it whoever the other was.
            pairs = [(other, victim)] if len(others) > 1 else both_ways(other, victim)
            yield _cause(case, registry, victim, other, pairs, is_likely=victim.path in involved)
        if len(others) > 1:
            for one, two in itertools.product(others, others):
                seen.add(frozenset((one.distribution, two.distribution)))


def _cause(
    case: Case,
    registry: Registry,
    victim: Binary,
    other: Binary,
    pairs: list[tuple[Binary, Binary]],
    *,
    is_likely: bool,
) -> Cause:
    first, second = sorted((victim, other), key=lambda binary: not _has_checked_containers(binary))
    is_pybind11 = registry is PYBIND11
    key = f"the internals id {common_id(first, second)}" if is_pybind11 else "one nanobind domain"
    return Cause(
        RULE.name,
        f"{pair(first, second)} share {registry.name}, and {_disagreement(first, second)}",
        (first.culprit, second.culprit),
        f"Both have {key}, so each works on C++ objects that the other made.",
        "use them in separate processes, or pin a version of one that has other internals",
        OWN_COMPILER_TYPE if is_pybind11 else "give the module its own NB_DOMAIN",
        experiments=parting(case, pairs, registry),
        is_likely=is_likely,
        hazard=f"{pair(first, second)} share {registry.name}",
        repairs=id_repairs(case, first, second) if is_pybind11 else (),
    )


def _has_checked_containers(binary: Binary) -> bool:
    return any("11__gnu_debug" in names for names in binary.symbols.imports.values())


def _disagreement(first: Binary, second: Binary) -> str:
    if _has_checked_containers(first) and not _has_checked_containers(second):
        return f"{first.name} is built with _GLIBCXX_DEBUG, which changes their layout"
    if first.cxx_runtime and second.cxx_runtime and first.cxx_runtime != second.cxx_runtime:
        return f"use different C++ runtimes: {first.cxx_runtime} and {second.cxx_runtime}"
    return "do not agree on what is in them"


RULE = Rule(
    "shared-internals",
    summary="Modules of different distributions share pybind11's internals",
    mechanism="Modules with the same internals id share one C++ structure, which holds the bound types, the live "
    "instances and the exception translators. Most such pairs work. They crash when they disagree "
    "about that structure's layout, or when an exception made by one C++ runtime reaches code that "
    "uses another.",
    example="On Windows, TensorRT 10.2 links the static C++ runtime and has the default id, `v4_msvc`. With "
    "msvcp140.dll 14.20 in the process, it crashes when another module with that id throws. TensorRT "
    "10.3 has an id of its own.",
    today="Nothing, if `coimport check` passes with exercises that throw. Otherwise use separate processes or "
    "other releases.",
    maintainers="Give the module its own id, with `coimport isolate` or `PYBIND11_COMPILER_TYPE`. Modules that "
    "pass C++ objects to each other must keep one id.",
    hazards=hazards,
    links=links,
    explain=explain,
    rank=70,
    hazard_rank=70,
    merge=Merge.ANY_CULPRIT_IN_COMMON,
)
