"""SWIG modules that share one type table but allocate from different C runtimes."""

import itertools
from collections.abc import Iterator

from coimport.model.binaries import Binary
from coimport.model.findings import Finding, Severity
from coimport.scan.process import Process, grouped, one_per_owner, owners
from coimport.scan.rules.wording import command, listed


def findings(process: Process) -> Iterator[Finding]:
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
