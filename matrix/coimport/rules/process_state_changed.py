"""An import that changes a setting of the whole process."""

import functools
import re
from collections.abc import Iterator

from coimport.model.findings import Culprit, Finding, Observation, Severity
from coimport.model.scenarios import Change, Experiment, Phase
from coimport.rules.evidence.case import Case, Cause, Seen
from coimport.rules.evidence.frames import SYSTEM, changes_in, culprit_at, culprits_of, name
from coimport.rules.evidence.hooks import hook
from coimport.rules.evidence.rule import Rule
from coimport.support.searching import holds

_RESTORE = '''\
def restore_{kind}(names{parameter}):
    """Puts it back as it was before these modules were imported."""

    @contextlib.contextmanager
    def restoring():
{save}
        yield
{restore}

    around_import(names, restoring)'''
# For each kind of state: what it is called, and the lines that save it and put it back.
_KINDS = {
    "variable": (
        "the environment variable {}",
        "value = os.environ.get(which)",
        'os.environ[which] = value or ""  # native code may have set it behind Python\'s back\n'
        "if value is None:\n    del os.environ[which]",
    ),
    "signal": (
        "the handler of {}",
        "import ctypes\nimport signal\n\nnumber, action = getattr(signal, which), ctypes.create_string_buffer(256)\n"
        'handler, libc = signal.getsignal(number), os.name == "posix" and ctypes.CDLL(None)\n'
        "if libc:\n    libc.sigaction(number, None, action)",
        "if handler is not None and signal.getsignal(number) != handler:\n    signal.signal(number, handler)\n"
        "if libc:\n    libc.sigaction(number, action, None)",
    ),
    "locale": (
        "the locale",
        "import locale\n\nvalue = locale.setlocale(locale.LC_ALL)",
        "locale.setlocale(locale.LC_ALL, value)",
    ),
    "dlopen-flags": ("the dlopen flags", "value = sys.getdlopenflags()", "sys.setdlopenflags(value)"),
    "working-folder": ("the working folder", "value = os.getcwd()", "os.chdir(value)"),
    "gil": ("the GIL", "", ""),
}
_SECRET = re.compile(r"TOKEN|SECRET|PASSW|CREDENTIAL|_KEY\b", re.IGNORECASE)  # its value stays out of reports
_EVERYONES_SIGNALS = ("SIGINT", "SIGTERM", "SIGCHLD", "SIGPIPE")
_MECHANISM = "A process has only one, so every other package gets the new value."
_UPSTREAM = "leave it as it was after the import, or change it only when the program asks"


def explain(case: Case) -> Iterator[Cause]:
    victims = culprits_of(case.attempt, case.inventory)[:1]
    for change in reversed([each for each in changes_in(case.attempt) if _kind(each) in _KINDS]):
        changer = culprit_at(change.file, case.inventory)
        yield Cause(
            RULE.name,
            _message(change, changer),
            (changer, *(each for each in victims if each.distribution != changer.distribution)),
            _MECHANISM,
            _workaround(change),
            _upstream(change),
            experiments=functools.partial(_restoring, change),
            is_likely=change.state.rpartition(" ")[2] in case.attempt.text,
            hazard=_message(change, changer),
        )


def in_imports(seen: Seen) -> Iterator[Finding]:
    """Nothing has failed, so a change is told only where someone would care."""
    told = set()
    for attempt in seen.attempts:
        for change in (each for each in changes_in(attempt) if _kind(each) in _KINDS):
            changer = culprit_at(change.file, seen.inventory)
            if changer.distribution == SYSTEM or (key := (changer.distribution, _kind(change))) in told:
                continue
            readers = _readers(seen, change, changer) if _kind(change) == "variable" and not _added(change) else ()
            if readers or _concerns_everyone(change):
                told.add(key)
                yield _warning(change, changer, readers)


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
    return (
        "set PYTHON_GIL=0" if _kind(change) == "gil" else f"put {_words(change)} back after importing {change.module}"
    )


def _upstream(change: Change) -> str:
    declare = "make the module thread-safe, and declare Py_MOD_GIL_NOT_USED (in pybind11, py::mod_gil_not_used())"
    return declare if _kind(change) == "gil" else _UPSTREAM


def _concerns_everyone(change: Change) -> bool:
    kind, _, which = change.state.partition(" ")
    return kind != "variable" and (kind != "signal" or which in _EVERYONES_SIGNALS)


def _readers(seen: Seen, change: Change, changer: Culprit) -> tuple[Culprit, ...]:
    """A file of an unrelated package in the process that holds the variable's name."""
    variable = re.escape(change.state.partition(" ")[2].encode(errors="replace"))
    others = {each.distribution for each in seen.loaded} | _imported(seen)
    others = {each for each in others if not seen.are_related(each, changer.distribution)}
    in_binary = re.compile(rb"\0%b\0" % variable)
    in_code = re.compile(rb"""(?:getenv\(|environ(?:\.get\(|\[))["']%b["'](?!\] *=[^=])""" % variable)
    files = [(each.path, in_binary) for each in seen.loaded if each.distribution in others]
    sources = (path for each in seen.inventory.distributions if each.name in others for path in each.files)
    files += [(path, in_code) for path in sources if path.endswith(".py") and path.count("/") <= 2]
    reader = next((path for path, pattern in files if holds(seen.locate(path), pattern)), None)
    return (culprit_at(reader, seen.inventory),) if reader else ()


def _imported(seen: Seen) -> set[str]:
    origins = {path for attempt in seen.attempts for path in attempt.origins.values()}
    return {each.name for each in seen.inventory.distributions if not origins.isdisjoint(each.files)}


def _kind(change: Change) -> str:
    return change.state.partition(" ")[0]


def _words(change: Change) -> str:
    return _KINDS[_kind(change)][0].format(change.state.partition(" ")[2])


def _added(change: Change) -> str:
    """What a search path such as PATH gained, if it lost nothing."""
    before, after = change.before.strip("'"), change.after.strip("'")
    is_longer = _kind(change) == "variable" and re.search(rf"(^|[:;]){re.escape(before)}($|[:;])", after)
    return after.replace(before, "", 1).strip(":;") if before and is_longer else ""


def _message(change: Change, changer: Culprit) -> str:
    if _SECRET.search(change.state):
        return f"importing {name(changer)} changes {_words(change)}"
    if added := _added(change):
        return f"importing {name(changer)} adds '{added}' to {_words(change)}"
    return f"importing {name(changer)} changes {_words(change)} from {change.before} to {change.after}"


def _restoring(change: Change) -> list[Experiment]:
    kind, _, which = change.state.partition(" ")
    if kind == "gil":
        return [Experiment("with the GIL kept off by PYTHON_GIL=0", variables=(("PYTHON_GIL", "0"),))]
    save, restore = (re.sub(r"(?m)^(?=.)", " " * 8, lines) for lines in _KINDS[kind][1:])
    definition = _RESTORE.format(
        kind=kind.replace("-", "_"), parameter=", which" if which else "", save=save, restore=restore
    )
    title = f"with {_words(change)} put back after {change.module} is imported"
    return [hook(title, definition, [change.module], *filter(None, [which]))]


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
)
