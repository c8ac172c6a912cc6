"""A bundled Microsoft C++ runtime that is older than what another wheel was built for."""

import functools
import re
from collections.abc import Iterator

from coimport.model.binaries import Binary
from coimport.model.faults import LackedExports
from coimport.model.findings import Finding, Severity, ranked
from coimport.model.libraries import is_system_library
from coimport.model.scenarios import Experiment
from coimport.rules.evidence.case import Case, Cause
from coimport.rules.evidence.frames import faulting_stack, libraries_on
from coimport.rules.evidence.hooks import entrances, load_first
from coimport.rules.evidence.rule import Rule
from coimport.rules.evidence.wording import command, dotted, listed
from coimport.scan.process import Process, grouped, one_per_owner, owners
from coimport.scan.symbols import lacking_symbols
from coimport.support.symbols import demangle
from coimport.support.words import count

RUNTIME_NAME = re.compile(r"(?:msvcp140(?:_\w+)?|concrt140)\.dll")


def hazards(process: Process) -> Iterator[Finding]:
    for copies in grouped(_copies(process), lambda copy: [copy.distribution]).values():
        findings = []
        for copy in copies:
            if victims := _victims(process, copy):
                findings.append(_finding(process, copy, victims))
        if findings:  # the satellites, such as msvcp140_1.dll, are old for the same reason as the main library
            yield ranked(findings)[0]


def links(process: Process) -> Iterator[tuple[str, str]]:
    for copy in _copies(process):
        for victim in _victims(process, copy):
            yield copy.distribution, victim.distribution


def _copies(process: Process) -> list[Binary]:
    found = []
    for name in filter(RUNTIME_NAME.fullmatch, process.copies):
        found += process.copies[name]
    return sorted(found, key=lambda copy: (copy.library_name != "msvcp140.dll", copy.file_version or ()))


def _version(copy: Binary) -> tuple[int, ...]:
    return (copy.file_version or copy.toolset or ())[:2]


def _lacking(user: Binary, copy: Binary) -> tuple[str, ...]:
    name = copy.library_name or ""
    return () if name in user.delay_loaded else lacking_symbols(user, name, copy)


def _victims(process: Process, copy: Binary) -> list[Binary]:
    """List other distributions' binaries that it is too old for: first those it must break, then the newest."""
    version = _version(copy)
    victims = []
    for user in process.users.get(copy.library_name or "", ()):
        is_newer = bool(version) and (user.toolset or ()) > version
        if user.distribution != copy.distribution and (is_newer or _lacking(user, copy)):
            victims.append(user)
    victims.sort(
        key=lambda user: (process.is_loaded(user), bool(_lacking(user, copy)), user.toolset or ()), reverse=True
    )
    return victims


def _finding(process: Process, copy: Binary, victims: list[Binary]) -> Finding:
    victim = victims[0]
    lacking = _lacking(victim, copy)
    if lacking:
        harm = f"it lacks {count(len(lacking), 'symbol')} that {victim.name} needs, such as {demangle(lacking[0])}"
    else:
        harm = f"{victim.name}, built with toolset {dotted(victim.toolset or ())}, can crash on it"
    certain = lacking and process.is_loaded(copy) and process.is_loaded(victim)
    return Finding(
        "stale-msvc-runtime",
        Severity.ERROR if certain else Severity.WARNING,
        f"{copy.distribution} bundles {copy.name} {dotted(_version(copy)) or 'of an unknown version'}, too old for "
        f"{listed(owners(victims))}. If it loads first, it serves the whole process, and {harm}.",
        (copy.culprit, *(user.culprit for user in one_per_owner(victims))),
        today=f"import {victim.distribution} first, or delete {copy.path} and install the current VC++ redistributable "
        "(not tried)",
        maintainers=f"stop bundling {copy.name}, or give the copy a unique name (delvewheel repair does)",
        reproduce=command("check", [copy, victim]),
    )


def explain(case: Case) -> Iterator[Cause]:
    stack = faulting_stack(case.attempt)
    involved = [*libraries_on(stack), case.attempt.extension]
    faulted_in = stack.frames[0].library if stack and stack.frames else None
    for runtime in case.loaded:
        name, version = runtime.name.lower(), runtime.file_version
        if not name.startswith(("msvcp140.", "msvcp140_", "vcruntime140_1.")) or not version:
            continue
        newer = [user for user in case.loaded if name in user.needed and (user.toolset or ())[:2] > version[:2]]
        if not newer:
            continue
        victim = _nearest_the_fault(newer, involved)
        how = case.attempt.how
        lacks_an_export = isinstance(how, LackedExports) and how.library.lower() == name
        yield Cause(
            "stale-msvc-runtime",
            f"{runtime.distribution} loads its own {runtime.name} {dotted(version)}, which is too old for "
            f"{victim.distribution}, built with MSVC {dotted(victim.toolset or ())}",
            (runtime.culprit, victim.culprit),
            "Windows keeps one DLL per name, so every later module is handed this copy. The C++ runtime must be at "
            "least as new as the newest compiler that uses it.",
            f"upgrade {runtime.distribution}, or remove its {runtime.name} so that the system's is used",
            "do not ship the runtime under its own name (delvewheel gives a bundled copy a unique one)",
            experiments=functools.partial(_with_the_systems, case, runtime),
            is_certain=lacks_an_export,
            is_likely=faulted_in == runtime.path or case.attempt.extension == victim.path,
            hazard=f"{runtime.distribution} loads its own {runtime.name} {dotted(version)}",
        )


def _nearest_the_fault(binaries: list[Binary], involved: list[str | None]) -> Binary:
    for path in involved:
        for binary in binaries:
            if binary.path == path:
                return binary
    return binaries[0]


def _with_the_systems(case: Case, runtime: Binary) -> list[Experiment]:
    if is_system_library(runtime.path):
        return [Experiment("without the preloaded library", skips_preload=True)]
    title, modules = f"with the system's {runtime.name} loaded first", entrances(runtime.distribution, case.inventory)
    return [load_first(title, modules, f"%SystemRoot%\\System32\\{runtime.name}")]


RULE = Rule(
    "stale-msvc-runtime",
    summary="A bundled msvcp140.dll is older than the toolset that built another module",
    mechanism="Windows keeps one DLL per name, and every toolset since 2015 calls its C++ runtime msvcp140.dll. "
    "Code needs a runtime at least as new as its toolset. An old copy that loads first serves the "
    "whole process, and newer code can crash on it, often in `std::mutex`.",
    example="PyQt5-Qt5 5.15.2 bundles msvcp140.dll 14.26. After `import PyQt5.QtCore`, importing onnxruntime "
    "1.32.0 crashes.",
    today="Import the newer module first, or delete the old copy and install the current VC++ redistributable.",
    maintainers="Stop bundling msvcp140.dll, or give the copy a unique name, as `delvewheel repair` does.",
    hazards=hazards,
    links=links,
    explain=explain,
    rank=80,
    hazard_rank=20,
)
