"""Copies of the OpenMP runtime that refuse to run beside each other."""

import itertools
from collections.abc import Iterator

from coimport.model.binaries import Binary
from coimport.model.findings import Finding, Severity
from coimport.model.targets import Platform
from coimport.scan.process import Process, one_per_owner, owners
from coimport.scan.rules.wording import command, listed
from coimport.scan.symbols import has_name

# LLVM's and Intel's runtimes are one code base, which aborts on meeting itself. GNU's and Microsoft's never look.
_ABORTING_ENTRY = "__kmpc_fork_call"
_ENTRIES = (_ABORTING_ENTRY, "GOMP_parallel_start", "GOMP_parallel", "_vcomp_fork")


def findings(process: Process) -> Iterator[Finding]:
    aborting = [each for each in process.binaries if has_name(each.symbols.exports, _ABORTING_ENTRY)]
    pairs = (pair for pair in itertools.combinations(aborting, 2) if _load_apart(*pair))
    if pair := next(pairs, None):
        copies = one_per_owner([*pair, *aborting])
        yield Finding(
            "two-openmp-runtimes",
            Severity.WARNING,
            f"{listed(owners(copies))} each bundle LLVM's or Intel's OpenMP runtime "
            f"({listed([*dict.fromkeys(each.name for each in copies)])}). "
            "The second copy to start aborts the process with OMP: Error #15.",
            tuple(each.culprit for each in copies),
            today="do their parallel work in separate processes, or install builds that share one runtime, "
            "as conda-forge's do. KMP_DUPLICATE_LIB_OK=TRUE only silences the check",
            maintainers="depend on one shared OpenMP runtime instead of bundling a private copy",
            reproduce=command("check", pair),
        )


def links(process: Process) -> Iterator[tuple[str, str]]:
    runtimes = [each for each in process.binaries if any(has_name(each.symbols.exports, name) for name in _ENTRIES)]
    for one, other in itertools.combinations(runtimes, 2):
        yield one.distribution, other.distribution


def _load_apart(one: Binary, other: Binary) -> bool:
    """The loader keeps one library per name. macOS goes by path, unless the name starts with @rpath."""
    by_path = one.platform is Platform.MACOS and not (one.library_name or "").startswith("@rpath/")
    linked_in = bool(one.module or other.module)
    return one.distribution != other.distribution and (one.library_name != other.library_name or by_path or linked_in)
