"""One binary whose object files were compiled with different pybind11 ids."""

from collections.abc import Iterator

from coimport.model.findings import Finding, Severity
from coimport.rules.evidence.rule import Rule
from coimport.rules.evidence.wording import command, listed
from coimport.scan.process import Process, grouped


def hazards(process: Process) -> Iterator[Finding]:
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


RULE = Rule(
    "two-internals-ids",
    summary="One binary holds more than one pybind11 internals id",
    mechanism="The id is compiled into an inline function. If some object files were built with another define "
    "or another pybind11, the linker keeps one copy of that function, so link order decides whose "
    "state the module shares.",
    example="A module built with its own `PYBIND11_COMPILER_TYPE` links a static helper library that was built "
    "without it.",
    today="Run `coimport check` beside the packages that you use. It records the id that is live.",
    maintainers="Compile every object and static library in the module with the same pybind11 and the same defines.",
    hazards=hazards,
    hazard_rank=60,
)
