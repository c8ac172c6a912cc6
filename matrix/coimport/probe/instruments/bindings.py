"""The glibc loader's own account of which library each symbol was bound to. It slows a run down."""

import re
from collections.abc import Callable
from dataclasses import dataclass

from coimport.probe.instrument import Instrument, Run, Setup, Use

_LINE = re.compile(r"binding file (.+?) \[\d+\] to (.+?) \[\d+\]: \w+ symbol [`']([^']+)'")


@dataclass(frozen=True)
class Binding:
    """The loader resolved `user`'s reference to `symbol` in `provider`."""

    user: str
    provider: str
    symbol: str


def set_up(run: Run) -> Setup:
    if not run.host.traces_bindings:
        return Setup()
    return Setup({"LD_DEBUG": "bindings", "LD_DEBUG_OUTPUT": str(run.folder / "bindings")})


def read(run: Run, _logs: object) -> tuple[Binding, ...]:
    found: dict[Binding, None] = {}
    for path in run.folder.glob("bindings.*"):
        with path.open(encoding="utf-8", errors="replace") as lines:
            for line in lines:
                if binding := parse_binding(line, run.shorten):
                    found[binding] = None
    return tuple(found)


def parse_binding(line: str, shorten: Callable[[str], str]) -> Binding | None:
    """Read one line. Only a binding into another library that a wheel installed can be a clash."""
    found = _LINE.search(line[:8192])
    if not found or found[1] == found[2] or shorten(found[2]).startswith("/"):
        return None
    return Binding(shorten(found[1]), shorten(found[2]), found[3])


INSTRUMENT = Instrument("bindings", Use.IN_A_TRACE, set_up, read)
