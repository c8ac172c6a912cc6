"""A bundled Microsoft C++ runtime that is older than what another wheel was built for."""

import re
from collections.abc import Iterator

from coimport.model.binaries import Binary
from coimport.model.findings import Finding, Severity
from coimport.report.wording import count
from coimport.scan.process import Process, grouped, one_per_owner, owners
from coimport.scan.rules.wording import command, dotted, listed
from coimport.scan.symbols import lacking_symbols

RUNTIME_NAME = re.compile(r"(?:msvcp140(?:_\w+)?|concrt140)\.dll")


def findings(process: Process) -> Iterator[Finding]:
    for copies in grouped(_copies(process), lambda copy: [copy.distribution]).values():
        stale = [(copy, victims) for copy in copies if (victims := _victims(process, copy))]
        if stale:
            # The satellites, such as msvcp140_1.dll, are old for the same reason as the main library.
            found = [_finding(process, copy, victims) for copy, victims in stale]
            yield next((each for each in found if each.severity is Severity.ERROR), found[0])


def links(process: Process) -> Iterator[tuple[str, str]]:
    for copy in _copies(process):
        yield from ((copy.distribution, victim.distribution) for victim in _victims(process, copy))


def _copies(process: Process) -> list[Binary]:
    found = (copy for name, copies in process.copies.items() if RUNTIME_NAME.fullmatch(name) for copy in copies)
    return sorted(found, key=lambda copy: (copy.library_name != "msvcp140.dll", copy.file_version or ()))


def _version(copy: Binary) -> tuple[int, ...]:
    return (copy.file_version or copy.toolset or ())[:2]


def _lacking(user: Binary, copy: Binary) -> tuple[str, ...]:
    name = copy.library_name or ""
    return () if name in user.delay_loaded else lacking_symbols(user, name, copy)


def _victims(process: Process, copy: Binary) -> list[Binary]:
    """Those that it would certainly break come first, then the newest."""
    users = [each for each in process.users.get(copy.library_name or "", ()) if each.distribution != copy.distribution]
    victims = [each for each in users if (each.toolset or ()) > _version(copy) > () or _lacking(each, copy)]
    return sorted(
        victims,
        key=lambda each: (process.is_loaded(each), bool(_lacking(each, copy)), each.toolset or ()),
        reverse=True,
    )


def _finding(process: Process, copy: Binary, victims: list[Binary]) -> Finding:
    victim = victims[0]
    lacking = _lacking(victim, copy)
    if lacking:
        harm = f"it lacks {count(len(lacking), 'symbol')} that {victim.name} needs, such as {lacking[0]}"
    else:
        harm = f"{victim.name}, built with toolset {dotted(victim.toolset or ())}, can crash on it"
    certain = lacking and process.is_loaded(copy) and process.is_loaded(victim)
    return Finding(
        "stale-msvc-runtime",
        Severity.ERROR if certain else Severity.WARNING,
        f"{copy.distribution} bundles {copy.name} {dotted(_version(copy)) or 'of an unknown version'}, too old for "
        f"{listed(owners(victims))}. If it loads first, it serves the whole process, and {harm}.",
        (copy.culprit, *(each.culprit for each in one_per_owner(victims))),
        today=f"import {victim.distribution} first, or delete {copy.path} and install the current VC++ redistributable",
        maintainers=f"stop bundling {copy.name}, or give the copy a unique name (delvewheel repair does)",
        reproduce=command("check", [copy, victim]),
    )
