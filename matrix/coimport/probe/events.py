"""Parses the log that the probe and the recorder write. A process can die, or scribble on it, at any byte."""

import ast
import contextlib
import re
from collections.abc import Callable
from dataclasses import dataclass, field, replace
from typing import Any

from coimport.model.scenarios import Frame, Phase, Stack, Step

_GLIBC_FRAME = re.compile(r"(.*)\(([^()+]*?)(?:[+-]0x([0-9a-f]+))?\) ?\[0x[0-9a-f]+\]")
_OWN_LIBRARIES = ("coimport-recorder.so", "windows-x86_64.dll")


@dataclass
class Place:
    """Where the process had got to."""

    phase: Phase | None = None
    module: str | None = None
    extension: str | None = None
    teardown: str | None = None  # the library whose destructors were running
    progress: int = 0  # how many of Log.shutdown had begun


@dataclass
class Fault:
    """`kind` is signal, fault, abort, bad-free, or wait for a thread of a hung process."""

    kind: str
    code: int
    place: Place
    frames: list[Frame] = field(default_factory=list)
    is_main: bool = True
    wild_call: bool = False

    @property
    def stack(self) -> Stack:
        handled = self.kind in ("signal", "wait")  # then the first frame is the kernel's way into the handler
        return Stack(tuple(self.frames[handled:]), self.is_main)


@dataclass
class Log:
    pid: int | None = None  # None if the probe itself did not work
    place: Place = field(default_factory=Place)
    steps: list[Step] = field(default_factory=list)
    changes: list[tuple[int, str, list[str]]] = field(default_factory=list)  # step, state, libraries just loaded
    shutdown: list[str] = field(default_factory=list)  # completed, atexit, finalizing, finalized, or "+LIBRARY"
    faults: list[Fault] = field(default_factory=list)
    unreturned: Place | None = None  # a DLL whose detach was cut short, though the process went on
    error: str | None = None
    exited: bool = False
    still_mapped: bool = False
    skipped: dict[str, str] = field(default_factory=dict)
    notes: dict[str, str] = field(default_factory=dict)
    translators: list[str] = field(default_factory=list)


def read_log(data: bytes, shorten: Callable[[str], str]) -> Log:
    reader = _Reader(shorten)
    for line in data.decode("utf-8", "replace").split("\n")[:-1]:
        with contextlib.suppress(ValueError, SyntaxError, TypeError, LookupError, RecursionError, MemoryError):
            if line.startswith("{'kind'"):
                reader.probe_event(ast.literal_eval(line))
            elif line.startswith("!"):
                reader.recorder_event(*line[1:].partition(" ")[::2])
            elif (frame := _GLIBC_FRAME.fullmatch(line[:5000])) and reader.open_fault:
                reader.add_frame(frame[1], frame[2], int(frame[3] or "0", 16))
    return reader.log


class _Reader:
    def __init__(self, shorten: Callable[[str], str]) -> None:
        self.log, self.shorten = Log(), shorten
        self.open_fault: Fault | None = None
        self.loading: list[str] = []
        self.failed_loads: list[tuple[str, str]] = []
        self.seen: set[str] = set()

    def probe_event(self, event: dict[str, Any]) -> None:
        log, place = self.log, self.log.place
        match event["kind"]:
            case "present":
                self.seen.update(map(self.shorten, event["libraries"]))
            case "started":
                log.pid = int(event["pid"])
            case "broken":
                log.pid, log.error = None, str(event["error"])
            case "begin":
                phase = Phase.IMPORT if event["phase"] == "preload" else Phase(event["phase"])
                place.phase, place.module = phase, str(event["module"])
                log.steps.append(Step(phase, place.module))
            case "step":
                self.add_loaded(event["loaded"])
                ids, raised = tuple(map(str, event["ids"])), tuple(map(str, event["raised"]))
                log.steps[-1] = replace(log.steps[-1], binding_ids=ids, raised=raised)
            case "loading" | "loaded" | "load-failed":
                self.track_extension(event)
            case "changed":
                log.changes.append((len(log.steps) - 1, str(event["state"]), [*map(self.shorten, event["libraries"])]))
            case "raised" | "exited":
                log.error, log.exited = str(event["error"]), event["kind"] == "exited"
                blamed = (path for path, error in self.failed_loads if error.partition(": ")[2] in (log.error or ""))
                place.extension = next(blamed, None)
            case "skipped":
                log.skipped[str(event["module"])] = str(event["error"])
            case "note":
                log.notes[str(event["key"])] = str(event["value"])
            case "translators":
                log.translators = [*map(self.shorten, event["libraries"])]
            case "still-mapped":
                log.still_mapped = True
            case "completed" | "atexit" | "finalizing":
                place.phase, place.module = Phase.FINALIZE, None
                if event["kind"] == "completed":
                    log.shutdown.clear()  # of libraries that were closed on the way
                    log.steps.append(Step(Phase.FINALIZE, ""))
                self.add_loaded(event.get("loaded", ()))
                self.advance(event["kind"])

    def track_extension(self, event: dict[str, Any]) -> None:
        if event["kind"] == "loading":
            self.loading.append(self.shorten(event["path"]))
        elif event["kind"] == "load-failed":
            self.failed_loads.append((self.loading.pop(), str(event["error"])))
        else:
            self.loading.pop()
        self.log.place.extension = self.loading[-1] if self.loading else None

    def recorder_event(self, kind: str, text: str) -> None:
        log, place = self.log, self.log.place
        number, _, path = text.partition(" ")
        match kind:
            case "finalized":
                place.phase = Phase.UNLOAD if "completed" in log.shutdown else place.phase
                self.advance(kind)
            case "teardown":
                self.advance(f"+{self.shorten(text)}")
            case "detach":
                if place.teardown and place.phase is Phase.UNLOAD and not log.unreturned:
                    log.unreturned = replace(place)
                place.teardown = self.shorten(path)
                self.advance(f"+{place.teardown}")
            case "detached":
                place.teardown = None
                if log.unreturned and log.unreturned.teardown == self.shorten(path):  # it was only nested
                    log.unreturned = None
            case "inside":
                place.teardown = self.shorten(text)
                if self.open_fault:
                    self.open_fault.place.teardown = place.teardown
            case "signal" | "fault" | "abort" | "bad-free":
                self.begin_fault(kind, int(number, 10 if kind == "signal" else 16))
            case "stack" | "thread":
                fault = self.open_fault or self.begin_fault("wait", 0)
                fault.is_main = number in ("main", "00000001")
            case "wild-call" if self.open_fault:
                self.open_fault.wild_call = True
            case "frame":
                self.add_frame(path, "", int(number, 16))
            case "end":
                self.open_fault = None
            case "library" | "module":
                self.add_loaded([text if kind == "library" else path])

    def begin_fault(self, kind: str, code: int) -> Fault:
        self.open_fault = Fault(kind, code, replace(self.log.place))
        self.log.faults.append(self.open_fault)
        return self.open_fault

    def add_frame(self, path: str, symbol: str, offset: int) -> None:
        if self.open_fault and not path.endswith(_OWN_LIBRARIES):
            self.open_fault.frames.append(Frame(self.shorten(path), symbol, offset))

    def add_loaded(self, paths: list[str]) -> None:
        fresh = [path for path in map(self.shorten, paths) if path and path not in self.seen]
        fresh = [path for path in fresh if not path.endswith(_OWN_LIBRARIES)]
        if fresh:
            self.seen.update(fresh)
            self.log.steps[-1] = replace(self.log.steps[-1], loaded=(*self.log.steps[-1].loaded, *fresh))

    def advance(self, moment: str) -> None:
        self.log.shutdown.append(moment)
        self.log.place.progress = len(self.log.shutdown)
