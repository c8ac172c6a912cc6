"""Copies of the OpenMP runtime that refuse to run beside each other."""

import itertools
import re
from collections.abc import Iterator

from coimport.model.binaries import Binary
from coimport.model.findings import Finding, Severity
from coimport.model.libraries import file_name
from coimport.model.targets import Platform
from coimport.rules.evidence.case import Case, Cause
from coimport.rules.evidence.frames import culprits_at, faulting_stack, libraries_on
from coimport.rules.evidence.rule import Merge, Rule
from coimport.rules.evidence.wording import command, listed
from coimport.scan.process import Process, one_per_owner, owners
from coimport.scan.symbols import has_name

# LLVM's and Intel's runtimes are one code base, which aborts on meeting itself. GNU's and Microsoft's never look.
_ABORTING_ENTRY = "__kmpc_fork_call"
_ENTRIES = (_ABORTING_ENTRY, "GOMP_parallel_start", "GOMP_parallel", "_vcomp_fork")


def hazards(process: Process) -> Iterator[Finding]:
    aborting = [binary for binary in process.binaries if has_name(binary.symbols.exports, _ABORTING_ENTRY)]
    pair = next((pair for pair in itertools.combinations(aborting, 2) if _load_apart(*pair)), None)
    if not pair:
        return
    copies = one_per_owner([*pair, *aborting])
    names = list(dict.fromkeys(copy.name for copy in copies))
    yield Finding(
        RULE.name,
        Severity.WARNING,
        f"{listed(owners(copies))} each bundle LLVM's or Intel's OpenMP runtime ({listed(names)}). "
        "The second copy to start aborts the process with OMP: Error #15.",
        tuple(copy.culprit for copy in copies),
        today="do their parallel work in separate processes, or install builds that share one runtime, "
        "as conda-forge's do. KMP_DUPLICATE_LIB_OK=TRUE only silences the check",
        maintainers="depend on one shared OpenMP runtime instead of bundling a private copy",
        reproduce=command("check", pair),
    )


def links(process: Process) -> Iterator[tuple[str, str]]:
    for one, other in itertools.combinations(filter(_is_runtime, process.binaries), 2):
        yield one.distribution, other.distribution


def _is_runtime(binary: Binary) -> bool:
    return any(has_name(binary.symbols.exports, name) for name in _ENTRIES)


def _load_apart(one: Binary, other: Binary) -> bool:
    # The loader keeps one library per name. macOS goes by path, unless the name starts with @rpath.
    by_path = one.platform is Platform.MACOS and not (one.library_name or "").startswith("@rpath/")
    linked_in = bool(one.module or other.module)
    return one.distribution != other.distribution and (one.library_name != other.library_name or by_path or linked_in)


_REFUSAL = re.compile(r"OMP: Error #15: Initializing (\S+), but found (\S+) already")
_RUNTIME = re.compile(r"lib(i?omp|gomp)|vcomp", re.IGNORECASE)


def explain(case: Case) -> Iterator[Cause]:
    refused = _REFUSAL.search(case.attempt.output)
    on_stack = libraries_on(faulting_stack(case.attempt))
    runtimes = [path for path in dict.fromkeys([*on_stack, *case.attempt.loaded]) if _RUNTIME.match(file_name(path))]
    if not refused and not (len(runtimes) > 1 and runtimes[0] in on_stack[:1]):
        return
    names = refused.groups() if refused else tuple(map(file_name, runtimes))
    yield Cause(
        "two-openmp-runtimes",
        f"two OpenMP runtimes are in one process: {names[0]} and {names[1]}",
        (*culprits_at(runtimes, case.inventory), *case.victims),
        "Each runtime expects to own the process's worker threads. Intel's and LLVM's abort when they find another.",
        "use them in separate processes, or install builds that use one runtime (KMP_DUPLICATE_LIB_OK only hides it)",
        "depend on the runtime that the other package uses, in place of bundling a second",
        is_certain=bool(refused),
        hazard=f"two OpenMP runtimes are in the process: {names[0]} and {names[1]}",
    )


RULE = Rule(
    "two-openmp-runtimes",
    summary="Two copies of LLVM's or Intel's OpenMP runtime would be in one process",
    mechanism="These two runtimes are one code base. When a copy starts and finds that another has, it aborts "
    "with `OMP: Error #15`. That happens on first parallel work, which may be long after the imports. "
    "GNU's and Microsoft's runtimes make no such check, and live beside any other.",
    example="The macOS wheels of faiss-cpu and scikit-learn each bundle a `libomp.dylib`.",
    today="Do their parallel work in separate processes, or install builds that share one runtime, as "
    "conda-forge's do. `KMP_DUPLICATE_LIB_OK=TRUE` only silences the check.",
    maintainers="Depend on one shared OpenMP runtime instead of bundling a private copy.",
    hazards=hazards,
    links=links,
    explain=explain,
    rank=50,
    hazard_rank=50,
    merge=Merge.ANY_CULPRIT_IN_COMMON,
)
