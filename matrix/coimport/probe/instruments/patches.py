"""Classes and functions of the standard library that a package has replaced, and who still holds the original."""

import contextlib
from collections.abc import Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING

from coimport.probe.instrument import Instrument, Run, Setup, Use

if TYPE_CHECKING:
    from coimport.probe.log import Log

# It reads only dicts, since a lazy module or a proxy would act on any other look.
_LOOK = """\
import atexit, sys

Module, Function = type(sys), type(lambda: 0)
read_namespace = vars(Module)["__dict__"].__get__
told = set()


def home_of(value):
    if type(value) in (Function, type(len)):
        return value.__module__, value.__name__
    if issubclass(type(value), type):
        return vars(type)["__dict__"].__get__(value).get("__module__"), vars(type)["__name__"].__get__(value)
    return None, None


def is_installed(module):
    return type(module) is str and module.partition(".")[0] in watcher.imports.installed


def look():
    modules = {name: module for name, module in list(sys.modules.items()) if issubclass(type(module), Module)}
    for holder in filter(is_installed, modules):
        for alias, value in list(read_namespace(modules[holder]).items()):
            source, name = home_of(value)
            if type(source) is str and source in modules and not is_installed(source):
                patcher = home_of(read_namespace(modules[source]).get(name))[0]
                if is_installed(patcher) and (holder, alias) not in told:
                    told.add((holder, alias))
                    watcher.log("stale-name", names=[source, name, patcher, holder, alias])


def log_and_look(kind, log=watcher.imports.log, **facts):
    log(kind, **facts)
    if kind == "import-failed":  # the process may then be ended on the spot
        look()


watcher.imports.log = log_and_look
atexit.register(look)
"""


@dataclass(frozen=True)
class StaleName:
    """`source.name` is now from the module `patcher`, and `holder.alias` is still the original."""

    source: str
    name: str
    patcher: str
    holder: str
    alias: str


def set_up(_run: Run) -> Setup:
    return Setup(early_code=_LOOK)


def read(_run: Run, logs: Sequence["Log"]) -> tuple[StaleName, ...]:
    found = []
    for log in logs:
        for event in log.other_events:
            with contextlib.suppress(LookupError, TypeError):
                if event["kind"] == "stale-name":
                    found.append(StaleName(*map(str, event["names"])))
    return tuple(dict.fromkeys(found))


INSTRUMENT = Instrument("patches", Use.IN_A_TRACE, set_up, read)
