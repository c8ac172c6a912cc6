"""One binary whose object files were compiled with different pybind11 ids."""

from collections.abc import Iterable, Iterator

from coimport.model.findings import Finding, Severity
from coimport.scan.process import Process, grouped
from coimport.scan.rules.wording import command, listed


def findings(process: Process) -> Iterator[Finding]:
    mixed = (binary for binary in process.binaries if len(binary.pybind11_ids) > 1)
    for binaries in grouped(mixed, lambda binary: [binary.distribution]).values():
        first = binaries[0]
        yield Finding(
            "two-internals-ids",
            Severity.WARNING,
            f"{first.name} in {first.distribution} holds more than one pybind11 id: {listed(first.pybind11_ids)}. "
            "Link order decides which is live, so it may share state that it was meant to keep apart.",
            tuple(binary.culprit for binary in binaries),
            today="run `coimport check` beside the packages that you use; it reports the live id",
            maintainers="compile every object and static library in it with the same pybind11 and the same defines",
            reproduce=command("scan", [first]),
        )


def links(process: Process) -> Iterable[tuple[str, str]]:
    """The rule on shared internals links the binary through each of its ids."""
    return ()
