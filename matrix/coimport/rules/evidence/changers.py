"""Which file changed a setting of the process. The probe knows only the module that was loading."""

import re

from coimport.model.attempts import Change
from coimport.model.binaries import Binary
from coimport.model.findings import Culprit
from coimport.probe.instruments.calls import calls_in
from coimport.rules.evidence.case import Case, Seen
from coimport.rules.evidence.frames import culprit_at
from coimport.scan.symbols import imports
from coimport.support.searching import holds

_SETTERS = {
    "locale": {"setlocale", "_wsetlocale", "_setlocale", "_ZNSt6locale6globalERKS_"},
    "working-folder": {"chdir", "fchdir", "_chdir", "_wchdir", "SetCurrentDirectoryA", "SetCurrentDirectoryW"},
}


def changer_of(change: Change, seen: Seen) -> Culprit:
    """Name the module, or the library that it links if only that could have made the change."""
    module = seen.binaries.get(change.file)
    if not module:
        return culprit_at(change.file, seen.inventory)
    linked = seen.process.closure([module])
    able = [binary for binary in linked if _could_make(change, binary, seen)]
    if len(able) > 1 and change.kind == "locale" and isinstance(seen, Case):
        by_path = {binary.path: binary for binary in able}
        for path in reversed(calls_in(seen.traced).locale_setters):
            if path in by_path:
                return by_path[path].culprit
    return able[0].culprit if len(able) == 1 else module.culprit


def _could_make(change: Change, binary: Binary, seen: Seen) -> bool:
    if change.kind == "variable":
        return holds(seen.locate(binary.path), re.compile(re.escape(change.name.encode(errors="replace"))))
    return not imports(binary).isdisjoint(_SETTERS.get(change.kind, ()))
