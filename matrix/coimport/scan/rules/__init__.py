"""Pure rules over an inventory. A rule about binaries has `findings(process)` and `links(process)`."""

from collections.abc import Iterable
from typing import Protocol

from coimport.model.binaries import Inventory
from coimport.model.findings import Finding, ranked
from coimport.scan.process import Process, processes
from coimport.scan.rules import (
    file_collision,
    leaked_cxx_runtime,
    library_name_clash,
    shared_internals,
    shared_swig_table,
    stale_msvc_runtime,
    two_internals_ids,
    two_openmp_runtimes,
)


class Rule(Protocol):
    def findings(self, process: Process) -> Iterable[Finding]: ...

    def links(self, process: Process) -> Iterable[tuple[str, str]]:
        """The pairs of distributions that are worth running alone, whether or not there is a finding."""


RULES: tuple[Rule, ...] = (  # the gravest first
    library_name_clash,
    stale_msvc_runtime,
    leaked_cxx_runtime,
    shared_swig_table,
    two_openmp_runtimes,
    two_internals_ids,
    shared_internals,
)


def judge(inventory: Inventory) -> list[Finding]:
    groups = processes(inventory)
    found = [*file_collision.findings(inventory)]
    found += (finding for rule in RULES for process in groups for finding in rule.findings(process))
    return list(ranked(dict.fromkeys(found)))  # universal binaries give a finding once per architecture
