"""An import that changes a setting of the whole process."""

import functools
import re
from collections.abc import Iterator

from coimport.model.attempts import Attempt, Change, Phase
from coimport.model.findings import Culprit, Finding, Observation, Severity
from coimport.model.scenarios import Experiment
from coimport.rules.evidence.case import Case, Cause, Seen
from coimport.rules.evidence.changers import changer_of
from coimport.rules.evidence.frames import SYSTEM, changes_in, culprit_at, name
from coimport.rules.evidence.restoring import Restoring, harmed_modules
from coimport.rules.evidence.rule import Merge, Rule
from coimport.support.searching import holds

_KINDS = {
    "variable": "the environment variable {}",
    "signal": "the handler of {}",
    "locale": "the locale",
    "dlopen-flags": "the dlopen flags",
    "working-folder": "the working folder",
    "gil": "the GIL",
}
_EVERYONES_SIGNALS = ("SIGINT", "SIGTERM", "SIGCHLD", "SIGPIPE")
_MECHANISM = "A process has only one, so every other package gets the new value."
_UPSTREAM = "leave it as it was after the import, or change it only when the program asks"


def explain(case: Case) -> Iterator[Cause]:
    victims = case.victims[:1]
    for change in reversed(_changed_settings(case.attempt)):
        changer = changer_of(change, case)
        harmed = [victim for victim in victims if victim.distribution != changer.distribution]
        yield Cause(
            RULE.name,
            _message(change, changer),
            (changer, *harmed),
            _MECHANISM,
            _workaround(change),
            _upstream(change),
            experiments=functools.partial(_restoring, change),
            workarounds=_narrow_workarounds(change, changer, case),
            is_likely=(change.name or change.kind) in case.attempt.text,
            hazard=_message(change, changer),
        )


def in_imports(seen: Seen) -> Iterator[Finding]:
    """Warn of the changes that someone would care about. Nothing has failed, so the others are not told."""
    told = set()
    for attempt in seen.attempts:
        for change in _changed_settings(attempt):
            changer = changer_of(change, seen)
            key = (changer.distribution, change.kind)
            if changer.distribution == SYSTEM or key in told:
                continue
            readers = _readers(seen, change, changer) if change.kind == "variable" and not _only_adds(change) else ()
            if readers or _concerns_everyone(change):
                told.add(key)
                yield _warning(change, changer, readers)


def _changed_settings(attempt: Attempt) -> list[Change]:
    return [change for change in changes_in(attempt) if change.kind in _KINDS]


def _warning(change: Change, changer: Culprit, readers: tuple[Culprit, ...]) -> Finding:
    return Finding(
        RULE.name,
        Severity.WARNING,
        _message(change, changer) + (f", and {name(readers[0])} reads it" if readers else ""),
        (changer, *readers),
        (change.module,),
        Phase.IMPORT,
        today=f"if it causes trouble, {_workaround(change)} (not tried)",
        maintainers=_upstream(change),
        mechanism=_MECHANISM,
        observations=(Observation(False, f"import {change.module}", f"changes {_words(change)}"),),
    )


def _workaround(change: Change) -> str:
    return "set PYTHON_GIL=0" if change.kind == "gil" else f"put {_words(change)} back after importing {change.module}"


def _upstream(change: Change) -> str:
    declare = "make the module thread-safe, and declare Py_MOD_GIL_NOT_USED (in pybind11, py::mod_gil_not_used())"
    return declare if change.kind == "gil" else _UPSTREAM


def _concerns_everyone(change: Change) -> bool:
    if change.kind == "signal":
        return change.name in _EVERYONES_SIGNALS
    return change.kind != "variable"


def _readers(seen: Seen, change: Change, changer: Culprit) -> tuple[Culprit, ...]:
    """Find a file of an unrelated package in the process that holds the variable's name."""
    variable = re.escape(change.name.encode(errors="replace"))
    in_binary = re.compile(rb"\0%b\0" % variable)
    in_code = re.compile(rb"""(?:getenv\(|environ(?:\.get\(|\[))["']%b["'](?!\] *=[^=])""" % variable)
    unrelated = {owner for owner in _in_the_process(seen) if not seen.are_related(owner, changer.distribution)}
    for binary in seen.loaded:
        if binary.distribution in unrelated and holds(seen.locate(binary.path), in_binary):
            return (culprit_at(binary.path, seen.inventory),)
    for distribution in seen.inventory.distributions:
        if distribution.name not in unrelated:
            continue
        for path in distribution.files:
            if path.endswith(".py") and path.count("/") <= 2 and holds(seen.locate(path), in_code):
                return (culprit_at(path, seen.inventory),)
    return ()


def _in_the_process(seen: Seen) -> set[str]:
    """Name the distributions of which a binary was loaded or a module imported."""
    origins: set[str] = set()
    for attempt in seen.attempts:
        origins.update(attempt.origins.values())
    names = {binary.distribution for binary in seen.loaded}
    for distribution in seen.inventory.distributions:
        if not origins.isdisjoint(distribution.files):
            names.add(distribution.name)
    return names


def _words(change: Change) -> str:
    return _KINDS[change.kind].format(change.name)


def _only_adds(change: Change) -> bool:
    """Say whether a search path such as PATH gained entries, and lost none."""
    before, after = change.before.strip("'"), change.after.strip("'")
    return bool(before and re.search(rf"(^|[:;]){re.escape(before)}($|[:;])", after))


def _message(change: Change, changer: Culprit) -> str:
    if change.kind != "variable":
        return f"importing {name(changer)} changes {_words(change)} from {change.before} to {change.after}"
    # Any value may be a secret, and a new one is often made from the old.
    if _only_adds(change):
        return f"importing {name(changer)} adds to {_words(change)}"
    verb = "sets" if change.before == "unset" else "changes"
    return f"importing {name(changer)} {verb} {_words(change)}"


def _restoring(change: Change) -> list[Experiment]:
    kind, which = change.kind, change.name
    if kind == "gil":
        return [Experiment("with the GIL kept off by PYTHON_GIL=0", variables=(("PYTHON_GIL", "0"),))]
    return [Restoring(kind, which, _words(change), change.module).always()]


def _narrow_workarounds(change: Change, changer: Culprit, case: Case) -> tuple[Experiment, ...]:
    """Undo the change only for the packages that it harms, since the one that made it may need it later."""
    kind, which = change.kind, change.name
    harmed = harmed_modules(case, changer.distribution)
    if kind == "gil" or not harmed:
        return ()
    restoring = Restoring(kind, which, _words(change), change.module)
    return restoring.while_importing(harmed), restoring.once_imported(harmed)


RULE = Rule(
    "process-state-changed",
    summary="An import changes a setting of the whole process",
    mechanism="Environment variables, the locale, signal handlers and their flags, the dlopen flags, the working "
    "folder and the GIL of a free-threaded Python belong to the process. coimport reads them around every import. It "
    "is an error if putting the setting back cures a failure. Otherwise it is a warning, for a variable that an "
    "unrelated package reads, for SIGINT, SIGTERM, SIGCHLD and SIGPIPE, and for the other settings.",
    example="rasterio 1.2.1 sets GDAL_DATA, and fiona 1.8.18 then returns coordinates untransformed "
    "(Toblerity/Fiona#1007).",
    today="Put the setting back after the import. `--fix` writes a module that does.",
    maintainers="Leave it as it was after the import, or change it only when the program asks.",
    in_imports=in_imports,
    explain=explain,
    rank=100,
    merge=Merge.SAME_WORDS,
)
