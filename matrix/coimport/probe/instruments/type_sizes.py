"""Cython's warnings that a type has grown since a module was compiled, with the module that gave each."""

import contextlib
from collections.abc import Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING

from coimport.probe.instrument import Instrument, Run, Setup, Use

if TYPE_CHECKING:
    from coimport.probe.log import Log

# A provider that knows the growth to be harmless puts its own filter ahead of this one.
_LISTEN = """\
import _thread, re, sys, warnings

PATTERN = r"([\\w.]+)\\.(\\w+) size changed.*Expected (\\d+) from C header, got (\\d+)"
HEAP_TYPE = 1 << 9
warned = []


def show_and_note(warning, show=warnings._showwarnmsg):
    found, loading = re.match(PATTERN, str(warning.message)), watcher.imports.loading.get(_thread.get_ident())
    if found and loading:
        warned.append((loading[-1], *found.groups()))
    show(warning)


def log_those_of(path, module):
    for user, provider, name, expected, actual in [entry for entry in warned if entry[0] == path]:
        base = getattr(sys.modules.get(provider), name, None)
        subclasses = type.__subclasses__(base) if isinstance(base, type) else []
        own = [value for value in vars(module).values() if any(value is subclass for subclass in subclasses)]
        extends = any(not kind.__flags__ & HEAP_TYPE and kind.__basicsize__ > int(expected) for kind in own)
        watcher.log("type-grew", type=f"{provider}.{name}", user=user, sizes=(expected, actual), extends=extends)


def execute_and_log(module, execute=sys.modules["_imp"].exec_dynamic):
    result = execute(module)
    log_those_of(getattr(module, "__file__", ""), module)
    return result


warnings.filterwarnings("always", PATTERN)
warnings._showwarnmsg = show_and_note
sys.modules["_imp"].exec_dynamic = execute_and_log
"""


@dataclass(frozen=True)
class GrownType:
    name: str
    user: str  # the binary that was compiled against the smaller type
    expected: int
    actual: int
    is_extended: bool  # the user has a subclass in C, with fields of its own


def set_up(_run: Run) -> Setup:
    return Setup(early_code=_LISTEN)


def read(run: Run, logs: Sequence["Log"]) -> tuple[GrownType, ...]:
    grown = []
    for log in logs:
        for event in log.other_events:
            with contextlib.suppress(LookupError, TypeError, ValueError):
                if event["kind"] == "type-grew":
                    expected, actual = map(int, event["sizes"])
                    user = run.shorten(event["user"])
                    grown.append(GrownType(str(event["type"]), user, expected, actual, bool(event["extends"])))
    return tuple(dict.fromkeys(grown))


INSTRUMENT = Instrument("type-sizes", Use.IN_A_TRACE, set_up, read)
