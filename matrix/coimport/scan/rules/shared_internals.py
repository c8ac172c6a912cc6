"""Distributions whose modules have the same pybind11 internals id."""

import itertools
from collections.abc import Iterator

from coimport.model.binaries import Binary, short_id
from coimport.model.findings import Finding, Severity
from coimport.scan.process import Process, grouped, one_per_owner, owners
from coimport.scan.rules.wording import command, listed


def findings(process: Process) -> Iterator[Finding]:
    for internals_id, group in _sharing(process).items():
        sharers = one_per_owner(sorted(group, key=lambda binary: not _is_static(binary)))
        if len(sharers) < 2:
            continue
        message = f"{listed(owners(sharers))} share the pybind11 internals {short_id(internals_id)}"
        if _runtimes_differ(sharers):
            runtimes = listed([f"{each.distribution} has {_runtime(each)}" for each in sharers])
            message += f", but not one C++ runtime: {runtimes}. An exception that passes between them can crash."
            today = "run `coimport check` with exercises that throw; if it fails, use separate processes"
        else:
            message += ". That is common, and harmless unless their types or exception translators clash."
            today = "nothing, if `coimport check` passes"
        yield Finding(
            "shared-internals",
            Severity.WARNING,
            message,
            tuple(each.culprit for each in sharers),
            today=today,
            maintainers="give the module an id of its own (`coimport isolate`), unless it uses the other's bound types",
            reproduce=command("scan", sharers[:2]),
        )


def links(process: Process) -> Iterator[tuple[str, str]]:
    # Only a live process shows nanobind's domain, so all its users may share one.
    for group in (*_sharing(process).values(), [each for each in process.binaries if each.uses_nanobind]):
        yield from itertools.combinations(owners(group), 2)


def _sharing(process: Process) -> dict[str, list[Binary]]:
    return grouped(process.binaries, lambda binary: binary.pybind11_ids)


def _is_static(binary: Binary) -> bool:
    return (binary.cxx_runtime or "").endswith("(static)")


def _runtime(binary: Binary) -> str:
    over = f" over {binary.c_runtime}" if binary.c_runtime not in (None, "static", "ucrt") else ""
    return f"{binary.cxx_runtime or 'an unknown one'}{over}"


def _runtimes_differ(sharers: list[Binary]) -> bool:
    """Two static runtimes are two runtimes, however alike."""
    return any(map(_is_static, sharers)) or len({_runtime(each) for each in sharers if each.cxx_runtime}) > 1
