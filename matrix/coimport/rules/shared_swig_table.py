"""SWIG modules that share one type table but allocate from different C runtimes."""

import itertools
from collections.abc import Iterator
from itertools import permutations

from coimport.model.binaries import Binary
from coimport.model.findings import Finding, Severity
from coimport.model.scenarios import Sign, Status
from coimport.rules.evidence.case import Case, Cause
from coimport.rules.evidence.frames import faulting_stack, libraries_on
from coimport.rules.evidence.rule import Rule
from coimport.rules.evidence.wording import command, listed
from coimport.scan.process import Process, grouped, one_per_owner, owners


def hazards(process: Process) -> Iterator[Finding]:
    for table, group in _sharing(process).items():
        heaps = grouped(group, lambda binary: [_heap(binary)])
        if len(heaps) < 2 or len(owners(group)) < 2:
            continue
        # Python itself uses the UCRT, so a module that does not is the odd one out.
        sharers = one_per_owner(sorted(group, key=lambda binary: _heap(binary) == "ucrt"))
        runtimes = listed([f"{each.distribution} uses {each.c_runtime}" for each in sharers])
        yield Finding(
            "shared-swig-table",
            Severity.WARNING,
            f"{listed(owners(sharers))} share SWIG's type table {table} across C runtimes: {runtimes}. "
            "At exit one module can free what another allocated, on the wrong heap.",
            tuple(each.culprit for each in sharers),
            today="use them in separate processes, or choose releases that were built for the same C runtime",
            maintainers="compile the wrapper with -DSWIG_TYPE_TABLE=yourname, or build for the UCRT as Python does",
            reproduce=command("check", [sharers[0], sharers[-1]]),
        )


def links(process: Process) -> Iterator[tuple[str, str]]:
    for group in _sharing(process).values():
        yield from itertools.combinations(owners(group), 2)


def _sharing(process: Process) -> dict[str, list[Binary]]:
    return grouped(process.binaries, lambda binary: binary.swig_tables)


def _heap(binary: Binary) -> str | None:
    """A static UCRT allocates from the process heap, as the shared one does."""
    return "ucrt" if binary.c_runtime == "static" else binary.c_runtime


def explain(case: Case) -> Cause | None:
    if case.attempt.status is not Status.CRASH:
        return None
    on_stack = libraries_on(faulting_stack(case.attempt))
    wrapped = sorted((each for each in case.loaded if each.swig_tables), key=lambda each: each.path not in on_stack)
    for first, second in permutations(wrapped, 2):
        if first.c_runtime != second.c_runtime and set(first.swig_tables) & set(second.swig_tables):
            return Cause(
                "shared-swig-table",
                f"{first.distribution} and {second.distribution} share one SWIG type table across two C runtimes, "
                f"{first.c_runtime} and {second.c_runtime}",
                (first.culprit, second.culprit),
                "The module that made the table frees every entry in it at exit, and so hands its own heap memory "
                "that came from the other's.",
                "use them in separate processes, or pin versions that were built for the same C runtime",
                "compile the wrapper with a -DSWIG_TYPE_TABLE of its own",
                proven=case.attempt.sign is Sign.BAD_FREE,
            )
    return None


RULE = Rule(
    "shared-swig-table",
    summary="SWIG modules share a type table across C runtimes",
    mechanism="SWIG modules with the same runtime version and table name join one list of types. At exit, the "
    "module that made the list frees data that the others allocated. On Windows, msvcrt.dll and the "
    "UCRT have separate heaps, so that corrupts one.",
    example="casadi 3.8.0 uses msvcrt.dll and nlopt 2.11.0 the UCRT. Together they free on the wrong heap at exit.",
    today="Use them in separate processes, or choose releases that were built for the same C runtime.",
    maintainers="Compile the wrapper with `-DSWIG_TYPE_TABLE=yourname`, or build for the UCRT, as Python does.",
    hazards=hazards,
    links=links,
    explain=explain,
)
