"""Which library locks which file, replaces whose handler, sets the locale or exits. See probe/tracer/linux.c."""

import contextlib
from collections.abc import Callable, Collection, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import TYPE_CHECKING

from coimport.hosts.posix import signal_name
from coimport.model.attempts import Attempt
from coimport.model.libraries import is_coimports_own, is_interpreter
from coimport.probe.instrument import Instrument, Run, Setup, Use

if TYPE_CHECKING:
    from coimport.probe.log import Log

_TRACERS = Path(__file__).parents[1] / "tracer"
# For experiments, which also name this instrument.
OWN_LOCKS, KEPT_HANDLERS = "COIMPORT_OWN_LOCKS", "COIMPORT_KEPT_HANDLERS"


@dataclass(frozen=True)
class FileLock:
    process: int
    library: str
    file: str


@dataclass(frozen=True)
class TakenHandler:
    """`taker` removed or replaced a handler that was in `owner`. It is empty for the program itself."""

    signal: str
    owner: str
    taker: str


@dataclass(frozen=True)
class NativeExit:
    """A library called exit() in a Python whose script had not ended."""

    library: str
    code: int
    then_crashed: bool


@dataclass(frozen=True)
class Calls:
    locks: list[FileLock] = field(default_factory=list)
    taken_handlers: list[TakenHandler] = field(default_factory=list)
    locale_setters: list[str] = field(default_factory=list)  # libraries, in the order of their calls
    exits: list[NativeExit] = field(default_factory=list)


def set_up(run: Run) -> Setup:
    tracer = _TRACERS / f"tracer-{run.host.recorder}"  # one is built beside each recorder that is preloaded
    if not tracer.exists():
        return Setup()
    return Setup({"COIMPORT_CALLS": str(run.folder / "calls")}, libraries=(tracer,))


def read(run: Run, logs: Sequence["Log"]) -> Calls:
    with contextlib.suppress(FileNotFoundError):
        return parse_calls((run.folder / "calls").read_text("utf-8", "surrogateescape"), run.shorten, logs)
    return Calls()


def parse_calls(text: str, shorten: Callable[[str], str], logs: Collection["Log"] = ()) -> Calls:
    calls, unfinished = Calls(), {log.pid: log for log in logs if "completed" not in log.shutdown}
    for line in text.split("\n"):
        with contextlib.suppress(ValueError):
            process, kind, caller, subject, owner = line.split("\t")
            if is_coimports_own(caller) or is_coimports_own(owner):
                continue
            if kind == "lock":
                calls.locks.append(FileLock(int(process), shorten(caller), subject))
            elif kind == "handler":
                calls.taken_handlers.append(TakenHandler(signal_name(int(subject)), shorten(owner), shorten(caller)))
            elif kind == "locale":
                calls.locale_setters.append(shorten(caller))
            elif kind == "exit" and caller and not is_interpreter(caller) and (log := unfinished.get(int(process))):
                calls.exits.append(NativeExit(shorten(caller), int(subject), then_crashed=bool(log.faults)))
    return calls


def calls_in(attempt: Attempt) -> Calls:
    return INSTRUMENT.reading(attempt) or Calls()


INSTRUMENT = Instrument("calls", Use.IN_A_TRACE, set_up, read)
