"""SWIG modules that share one type table."""

import itertools
import re
from collections.abc import Iterator

from coimport.model.attempts import Sign
from coimport.model.binaries import Binary
from coimport.model.findings import Finding, Severity
from coimport.rules.evidence.case import Case, Cause, Seen
from coimport.rules.evidence.rule import Merge, Rule
from coimport.rules.evidence.sharing import SWIG, both_ways, pair, parting
from coimport.rules.evidence.wording import command, listed
from coimport.scan.process import Process, grouped, one_per_owner, owners
from coimport.support.words import some

_REGISTER = re.compile(rb"_swigregister\0")
_OWN_TABLE = "compile the wrapper with a -DSWIG_TYPE_TABLE of its own"
_ONE_CLASS_PER_TYPE = (
    "The table holds one Python class for each C++ type. The module that is imported last replaces the other's, "
    "which then returns objects of the wrong package."
)


def hazards(process: Process) -> Iterator[Finding]:
    for table, group in _sharing(process).items():
        heaps = grouped(group, lambda binary: [_heap(binary)])
        if len(heaps) < 2 or len(owners(group)) < 2:
            continue
        # Python itself uses the UCRT, so a module that does not is the odd one out.
        sharers = one_per_owner(sorted(group, key=lambda binary: _heap(binary) == "ucrt"))
        runtimes = listed([f"{sharer.distribution} uses {sharer.c_runtime}" for sharer in sharers])
        yield Finding(
            "shared-swig-table",
            Severity.WARNING,
            f"{listed(owners(sharers))} share SWIG's type table {table} across C runtimes: {runtimes}. "
            "At exit one module can free what another allocated, on the wrong heap.",
            tuple(sharer.culprit for sharer in sharers),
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
    # A static UCRT allocates from the process heap, as the shared one does.
    return "ucrt" if binary.c_runtime == "static" else binary.c_runtime


def explain(case: Case) -> Iterator[Cause]:
    for earlier, later in _pairs(case):
        experiments = parting(case, both_ways(later, earlier), SWIG)
        if _heap(earlier) != _heap(later) and case.attempt.sign is Sign.BAD_FREE:
            yield Cause(
                RULE.name,
                f"{pair(earlier, later)} share one SWIG type table across two C runtimes, "
                f"{earlier.c_runtime} and {later.c_runtime}",
                (earlier.culprit, later.culprit),
                "The module that made the table frees every entry in it at exit, and so hands its own heap memory "
                "that came from the other's.",
                "use them in separate processes, or pin versions that were built for the same C runtime",
                _OWN_TABLE,
                experiments=experiments,
                is_likely=True,
                hazard=f"{pair(earlier, later)} share one SWIG type table across two C runtimes",
            )
            continue
        classes = _common_classes(case, earlier, later)
        yield Cause(
            RULE.name,
            _message(earlier, later, classes),
            (later.culprit, earlier.culprit),
            _ONE_CLASS_PER_TYPE,
            "use them in separate processes",
            _OWN_TABLE,
            experiments=experiments,
            is_likely=bool(classes),
            hazard=_message(earlier, later, classes),
        )


def in_imports(seen: Seen) -> Iterator[Finding]:
    for earlier, later in _pairs(seen):
        if seen.are_related(earlier.distribution, later.distribution):
            continue
        if classes := _common_classes(seen, earlier, later):
            yield Finding(
                RULE.name,
                Severity.WARNING,
                _message(earlier, later, classes),
                (later.culprit, earlier.culprit),
                mechanism=_ONE_CLASS_PER_TYPE,
                today="check them with an exercise that gets such an object back from C++",
                maintainers=_OWN_TABLE,
            )


def _pairs(seen: Seen) -> Iterator[tuple[Binary, Binary]]:
    for group in grouped(seen.loaded, lambda binary: binary.swig_tables).values():
        yield from itertools.combinations(one_per_owner(group), 2)


def _common_classes(seen: Seen, one: Binary, other: Binary) -> list[str]:
    """List the C++ classes for which both have a Python class."""
    common = _wrapped_classes(seen.read(one.path)) & _wrapped_classes(seen.read(other.path))
    return sorted(name.decode().replace("__", "::") for name in common)


def _wrapped_classes(data: bytes) -> set[bytes]:
    types = {name.rpartition(b"__")[2]: name for name in re.findall(rb"\0_p_(\w+)(?=\0)", data)}
    wrapped = set()
    for match in _REGISTER.finditer(data):
        name = data[data.rfind(b"\0", 0, match.start()) + 1 : match.start()]
        if name in types and not name.startswith(b"Swig"):  # containers and iterators are alike everywhere
            wrapped.add(types[name])
    return wrapped


def _message(earlier: Binary, later: Binary, classes: list[str]) -> str:
    message = f"{pair(later, earlier)} share one SWIG type table"
    if classes:
        message += f", and both wrap {some(classes, 2)}"
    return message


RULE = Rule(
    "shared-swig-table",
    summary="SWIG modules share a type table, and clash in it",
    mechanism="SWIG modules with the same runtime version and table name join one list of types. If two wrap one C++ "
    "type, the later one's Python class replaces the other's. At exit, the module that made the list frees data that "
    "the others allocated. On Windows, msvcrt.dll and the UCRT have separate heaps, so that corrupts one.",
    example="casadi 3.8.0 uses msvcrt.dll and nlopt 2.11.0 the UCRT. Together they free on the wrong heap at exit.",
    today="Use them in separate processes, or choose releases that were built for the same C runtime.",
    maintainers="Compile the wrapper with `-DSWIG_TYPE_TABLE=yourname`, or build for the UCRT, as Python does.",
    hazards=hazards,
    links=links,
    in_imports=in_imports,
    explain=explain,
    rank=60,
    hazard_rank=40,
    merge=Merge.ANY_CULPRIT_IN_COMMON,
)
