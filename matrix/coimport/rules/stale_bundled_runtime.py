"""A renamed copy of Microsoft's C++ runtime that is older than the modules which it was bundled for."""

import re
from collections.abc import Iterator

from coimport.model.findings import Finding, Severity
from coimport.rules.evidence.rule import Rule
from coimport.scan.process import Process

_RENAMED = re.compile(r"(msvcp140(?:_\w+)?|concrt140)-\w+\.dll")
_FIX = (
    "Pass `--add-path` to delvewheel with the folder of your toolset's own msvcp140.dll "
    "(VC\\Redist\\MSVC\\<version>\\<arch>\\Microsoft.VC14x.CRT in Visual Studio)."
)


def hazards(process: Process) -> Iterator[Finding]:
    reported = set()
    for copy in sorted(process.binaries, key=lambda binary: not binary.name.lower().startswith("msvcp140-")):
        if not _RENAMED.fullmatch(copy.library_name or "") or not copy.file_version or copy.distribution in reported:
            continue
        users = process.users.get(copy.library_name or "", ())
        own = [user for user in users if user.distribution == copy.distribution and not _RENAMED.match(user.name)]
        newest = max(own, key=lambda user: user.toolset or (), default=None)
        if newest and newest.toolset and newest.toolset[:2] > copy.file_version[:2]:
            reported.add(copy.distribution)
            yield Finding(
                RULE.name,
                Severity.WARNING,
                f"{copy.distribution} bundles {copy.name} version {copy.file_version[0]}.{copy.file_version[1]}, "
                f"but its {newest.name} was built with the newer MSVC {newest.toolset[0]}.{newest.toolset[1]}.",
                (copy.culprit, newest.culprit),
                maintainers=_FIX,
            )


RULE = Rule(
    "stale-bundled-runtime",
    summary="A wheel bundles a renamed msvcp140.dll that is older than the compiler that built its modules",
    mechanism="delvewheel bundles the first msvcp140.dll on PATH, under a unique name. Microsoft supports only a "
    "runtime at least as new as the compiler. With an older one, code can crash, often in `std::mutex`. "
    "The unique name keeps the copy away from other wheels, and also keeps the system's newer one away from "
    "this wheel.",
    example="iminuit 2.33.0 for Windows bundles version 14.40 beside a module built with MSVC 14.51.",
    today="None is needed unless the package crashes. If it does, use another release or build it from source.",
    maintainers=_FIX,
    hazards=hazards,
)
