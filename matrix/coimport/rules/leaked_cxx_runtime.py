"""ELF exports that can take the place of what another wheel means to call.

Python loads each module in a scope of its own. An export gets out in three ways: as a GNU_UNIQUE symbol, through a
shared system library that binds to whichever wheel loaded it first, or because its package asks for RTLD_GLOBAL.
"""

import functools
import re
from collections import defaultdict
from collections.abc import Iterable, Iterator
from typing import NamedTuple

from coimport.model.binaries import Binary
from coimport.model.findings import Finding, Severity
from coimport.model.targets import Platform
from coimport.rules.evidence import frames
from coimport.rules.evidence.captures import captures_in, leaks_runtime, parties, what_was_bound
from coimport.rules.evidence.case import Case, Cause
from coimport.rules.evidence.hooks import entrances, load_first
from coimport.rules.evidence.rule import Rule, Stage
from coimport.rules.evidence.wording import command, listed
from coimport.scan import symbols
from coimport.scan.process import Process, grouped, owners
from coimport.scan.symbols import exports_cxx_runtime
from coimport.support.symbols import demangle

# The interpreter has bound the C library before any wheel loads. The C++ runtime has a test of its own.
_BOUND_EARLY = re.compile(r"ld-linux|lib(?:c|m|dl|rt|util|pthread|gcc_s|stdc\+\+|python[\d.]+)\.so")
_RUNTIME = "libstdc++.so.6"
_FUNCTION_STATIC = ("_ZZ", "_ZGVZ")
_HOUSEKEEPING = re.compile(r"_(?:init|fini|end|edata)$|_+bss_|_+end_|PyInit|PyModExport|__pyx_module_is_main")


class Leak(NamedTuple):
    leaker: Binary
    victims: list[Binary]
    what: str
    is_worth_telling: bool = True


def hazards(process: Process) -> Iterator[Finding]:
    reported = set()
    for leaker, victims, what, is_worth_telling in _leaks(process):
        if is_worth_telling and leaker.distribution not in reported:
            reported.add(leaker.distribution)
            yield Finding(
                "leaked-cxx-runtime",
                Severity.WARNING,
                f"{leaker.name} in {leaker.distribution} exports {what}. "
                f"If it loads first, {listed(owners(victims))} can end up using its copy.",
                (leaker.culprit,),
                today="`coimport check` with an exercise for each package shows whether it matters, and which order "
                "works",
                maintainers="export only the library's own interface: link with -Wl,--exclude-libs,ALL or a version "
                "script, compile with -fvisibility=hidden, and avoid RTLD_GLOBAL",
                reproduce=command("check", [leaker, victims[0]]),
            )


def links(process: Process) -> Iterator[tuple[str, str]]:
    for leak in _leaks(process):
        for victim in owners(leak.victims):
            yield leak.leaker.distribution, victim


def _leaks(process: Process) -> Iterator[Leak]:
    if process.platform is not Platform.LINUX:  # elsewhere, each import names its library
        return
    for find in (_runtime_leaks, _global_leaks, _system_library_leaks, _unique_leaks):
        for leak in find(process):
            if victims := [victim for victim in leak.victims if victim.distribution != leak.leaker.distribution]:
                yield leak._replace(victims=victims)


def _runtime_leaks(process: Process) -> Iterator[Leak]:
    users = process.users.get(_RUNTIME)
    if not users:
        return
    for binary in filter(exports_cxx_runtime, process.binaries):
        has_unique = any(map(symbols.is_cxx_runtime_symbol, symbols.unique_exports(binary)))
        if has_unique and _RUNTIME not in binary.needed:
            yield Leak(binary, users, "a static libstdc++, with GNU_UNIQUE symbols that the whole process shares")
        elif binary.loaded_globally or any(_RUNTIME in other.needed for other in _scope(process, binary)):
            yield Leak(binary, users, "parts of a static libstdc++, to which the shared libstdc++ then binds")


def _scope(process: Process, binary: Binary) -> list[Binary]:
    """List what loads together with `binary`."""
    users = process.users.get(binary.library_name or "", [])
    return process.closure([binary, *(user for user in users if user.distribution == binary.distribution)])


def _own(names: Iterable[str]) -> set[str]:
    return {name for name in names if not symbols.is_cxx_runtime_symbol(name) and not _HOUSEKEEPING.match(name)}


def _global_leaks(process: Process) -> Iterator[Leak]:
    sources = [binary for binary in process.binaries if binary.loaded_globally]
    offered = grouped(sources, lambda binary: _own(symbols.strong_exports(binary)))
    if not offered:
        return
    captures: dict[Binary, dict[Binary, str]] = defaultdict(dict)
    for victim in process.binaries:
        for name in sorted(offered.keys() & (symbols.exports(victim) | symbols.imports(victim))):
            for source in offered[name]:
                if not _means_to_use(process, victim, source):
                    captures[source].setdefault(victim, name)
    for source, victims in captures.items():
        example = demangle(min(victims.values()))
        yield Leak(source, list(victims), f"{example} to the whole process, through RTLD_GLOBAL")


def _means_to_use(process: Process, user: Binary, library: Binary) -> bool:
    same_library = user.library_name == library.library_name and not user.module
    required = library.distribution in process.required_by(user.distribution)
    return same_library or required or library.library_name in user.needed


def _system_library_leaks(process: Process) -> Iterator[Leak]:
    for library, users in process.users.items():
        if library in process.copies or _BOUND_EARLY.match(library):
            continue
        callers = _callers(users, library)
        if not callers:
            continue
        for binary in users:
            taken = sorted(callers.keys() & symbols.strong_exports(binary))
            victims = []
            for name in taken:
                victims += callers[name]
            if victims:
                yield Leak(binary, victims, f"its own {listed(taken, 2)}, to which the system's {library} then binds")


def _callers(users: list[Binary], library: str) -> dict[str, list[Binary]]:
    return grouped(users, lambda user: symbols.split(user.symbols.imports.get(library, "")))


def _unique_leaks(process: Process) -> Iterator[Leak]:
    # The standard library's own unique symbols are the same everywhere. Other libraries' differ by version.
    by_owners: dict[frozenset[str], dict[str, list[Binary]]] = defaultdict(dict)
    for name, holders in grouped(process.binaries, lambda binary: _own(symbols.unique_exports(binary))).items():
        first = holders[0]
        sharers = [first]
        for holder in holders:
            if not _means_to_use(process, holder, first) and not _means_to_use(process, first, holder):
                sharers.append(holder)
        if len(sharers) > 1:
            by_owners[frozenset(owners(sharers))][name] = sharers
    for shared in by_owners.values():
        # A static inside an inline function is mostly a constant, so those alone only earn the pair a scenario.
        name = min(shared, key=lambda name: (name.startswith(_FUNCTION_STATIC), name))
        what = f"GNU_UNIQUE symbols, such as {demangle(name)}, of which a process has one instance"
        yield Leak(shared[name][0], shared[name], what, is_worth_telling=not name.startswith(_FUNCTION_STATIC))


def explain(case: Case) -> Iterator[Cause]:
    leaks = {provider: taken for provider, taken in captures_in(case).items() if leaks_runtime(provider, taken)}
    if case.process.platform is Platform.LINUX and len(owners(case.loaded)) > 1:
        # Where the system's copy came first, the leaked one takes nothing, and its start-up code spoils the system's.
        # The experiment also protects every later import, so the latest is tried first.
        for binary in filter(exports_cxx_runtime, reversed(case.loaded)):
            leaks.setdefault(binary, [])
    for provider, taken in leaks.items():
        bound = f"{what_was_bound(provider, taken)} " if taken else ""
        title, modules = "with the system's libstdc++ loaded first", entrances(provider.distribution, case.inventory)
        yield Cause(
            RULE.name,
            f"{frames.name(provider.culprit)} exports its own linked-in libstdc++, and takes over a part of the one "
            "that other packages use",
            parties(case, provider),
            f"{bound}Two versions of the runtime work on each other's data.",
            "use them in separate processes",
            "link with -Wl,--exclude-libs,ALL or a version script, or use the system's C++ runtime",
            experiments=functools.partial(list, [load_first(title, modules, _RUNTIME, for_everyone=True)]),
            is_likely=bool(taken),
            hazard=f"{frames.name(provider.culprit)} exports its own linked-in libstdc++",
        )


RULE = Rule(
    "leaked-cxx-runtime",
    summary="A library exports symbols that capture other wheels' calls, most often a static libstdc++",
    mechanism="On Linux an export can leave its module in three ways. A GNU_UNIQUE symbol has one instance in "
    "the process, whoever defines it first. A system library binds its own calls to the wheel that "
    "first loaded it. RTLD_GLOBAL offers everything to all later libraries. Two versions of one "
    "library then work on each other's data, and the stack shows only the victim.",
    example="The libzmq in helics 3.5.3 exports a static libstdc++. If helics is imported first, onnxruntime "
    "1.20.1 aborts with `std::bad_cast`.",
    today="Load the system's libstdc++ first, as the module from `--fix` does, or use separate processes.",
    maintainers="Export only the library's own interface: link with `-Wl,--exclude-libs,ALL` or a version "
    "script, compile with `-fvisibility=hidden`, and avoid RTLD_GLOBAL.",
    hazards=hazards,
    links=links,
    explain=explain,
    stage=Stage.TRACED,
    rank=10,
    hazard_rank=30,
)
