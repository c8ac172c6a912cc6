"""Parses the log that the watcher and the recorder write. A process can die, or scribble on it, at any byte."""

import ast
import contextlib
import hashlib
import re
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any

from coimport.model.scenarios import Change, Frame, Mistranslation, Phase, Stack, Step, Tests

_GLIBC_FRAME = re.compile(r"(.*)\(([^()+]*?)(?:[+-]0x([0-9a-f]+))?\) ?\[0x[0-9a-f]+\]")
_FORKED = re.compile(rb"\{'kind': 'forked', 'pid': \d+, 'log': '([\w.-]+)', 'size': (\d+)")
_OWN_LIBRARIES = ("coimport-recorder.so", "windows-x86_64.dll", "linux-x86_64.so", "linux-aarch64.so")
_SECRET = re.compile(r"KEY|TOKEN|SECRET|PASSW|CREDENTIAL", re.IGNORECASE)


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
    foreign_block: bool = False  # it was freeing memory that is no part of the heap

    @property
    def stack(self) -> Stack:
        handled = self.kind in ("signal", "wait")  # then the first frame is the kernel's way into the handler
        return Stack(tuple(self.frames[handled:]), self.is_main)


@dataclass(frozen=True)
class Raised:
    """`what` names the thread or the handler that it ended, if not the script."""

    error: str
    place: Place
    stack: str = ""
    files: tuple[str, ...] = ()
    what: str = ""


@dataclass
class Log:
    name: str = ""
    pid: int | None = None  # None if the watcher itself did not work
    parent: str | None = None  # the name of its log
    python: str = ""
    version: tuple[int, ...] = ()
    path: tuple[str, ...] = ()
    is_program: bool = False  # anything but the probe and its forks
    threads_at_fork: int = 0
    place: Place = field(default_factory=Place)
    steps: list[Step] = field(default_factory=list)
    suspects: dict[Change, list[str]] = field(default_factory=dict)  # the files that may each have made it
    shutdown: list[str] = field(default_factory=list)  # completed, atexit, finalizing, finalized, or "+LIBRARY"
    faults: list[Fault] = field(default_factory=list)
    last_fault: Fault | None = None  # if nothing has happened since
    child_signals: list[int] = field(default_factory=list)  # that ended forks made by native code
    unreturned: Place | None = None  # a DLL whose detach was cut short, though the process went on
    raised: Raised | None = None
    incidents: list[Raised] = field(default_factory=list)
    exited: bool = False
    exit_code: int | None = None
    is_unloading: bool = False  # without a recorder: it reached its exit handlers
    python_stacks: str = ""
    still_mapped: bool = False
    skipped: dict[str, str] = field(default_factory=dict)
    notes: dict[str, str] = field(default_factory=dict)
    names: dict[str, str] = field(default_factory=dict)
    failed_loads: dict[str, str] = field(default_factory=dict)
    failed_imports: dict[str, str] = field(default_factory=dict)  # error -> module
    origins: dict[str, str] = field(default_factory=dict)
    idle: list[str] = field(default_factory=list)
    tests: Tests | None = None
    test_runs: int = 0  # begun, and not finished
    is_working: bool = False  # as a multiprocessing child, inside its job
    translators: list[str] = field(default_factory=list)
    mistranslations: list[Mistranslation] = field(default_factory=list)
    shorten: Callable[[str], str] = str


def read_logs(paths: Sequence[Path], shorten: Callable[[str], str]) -> list[Log]:
    """A fork's log goes on from what its parent had written by then."""
    data = {path.name: path.read_bytes() for path in paths}

    def whole(name: str) -> bytes:
        fork = _FORKED.match(data[name])
        if not fork or (parent := fork[1].decode()) not in data or parent == name:
            return data[name]
        return whole(parent)[: len(whole(parent)) - len(data[parent]) + int(fork[2])] + data[name]

    logs = []
    for path in paths:
        logs.append(log := read_log(whole(path.name), shorten))
        log.name = path.name
        stacks, alive = Path(f"{path}.stacks"), Path(f"{path}.alive")
        log.python_stacks = stacks.read_text("utf-8", "replace") if stacks.exists() else ""
        log.is_unloading = b"'marked'" in data[path.name] and not alive.exists()
    return logs


def read_log(data: bytes, shorten: Callable[[str], str]) -> Log:
    reader = _Reader(shorten)
    for line in data.decode("utf-8", "replace").split("\n")[:-1]:
        with contextlib.suppress(ValueError, SyntaxError, TypeError, LookupError, RecursionError, MemoryError):
            if line.startswith("{'kind'"):
                event, reader.log.last_fault = ast.literal_eval(line), None
                for handle in (reader.process_event, reader.script_event, reader.import_event, reader.error_event):
                    handle(event)
            elif line.startswith("!"):
                reader.recorder_event(*line[1:].partition(" ")[::2])
            elif (frame := _GLIBC_FRAME.fullmatch(line[:5000])) and reader.open_fault:
                reader.add_frame(frame[1], frame[2], int(frame[3] or "0", 16))
            elif line.startswith("[0x") and reader.open_fault and not reader.open_fault.frames:
                reader.add_frame("", "", 0)  # on Arm, the kernel's way into the handler can be in no library
    return reader.log


class _Reader:
    def __init__(self, shorten: Callable[[str], str]) -> None:
        self.log, self.shorten = Log(shorten=shorten), shorten
        self.open_fault: Fault | None = None
        self.loading: list[str] = []
        self.seen: set[str] = set()

    def process_event(self, event: dict[str, Any]) -> None:
        log, place = self.log, self.log.place
        match event["kind"]:
            case "process":
                log.parent, log.python = event["parent"] and str(event["parent"]), str(event["python"])
                log.version, log.path = tuple(map(int, event["version"])), tuple(map(str, event["path"]))
            case "forked":
                log.pid, log.parent, log.threads_at_fork = (
                    int(event["pid"]),
                    str(event["log"]),
                    int(event.get("threads", 0)),
                )
                log.faults, log.incidents, log.child_signals, log.raised, log.tests = [], [], [], None, None
                log.test_runs, log.is_working = 0, False
            case "present":
                self.seen.update(map(self.shorten, event["libraries"]))
            case "started":
                log.pid, log.is_program = int(event["pid"]), bool(event.get("is_program"))
                if log.is_program:
                    self.begin(Phase.EXERCISE, "")
            case "completed" | "atexit" | "finalizing":
                place.phase, place.module = Phase.FINALIZE, None
                if event["kind"] == "completed":
                    log.shutdown.clear()  # of libraries that were closed on the way
                    log.steps.append(Step(Phase.FINALIZE, ""))
                self.advance(event["kind"])

    def script_event(self, event: dict[str, Any]) -> None:
        log = self.log
        match event["kind"]:
            case "begin":
                self.begin(Phase.IMPORT if event["phase"] == "preload" else Phase(event["phase"]), str(event["module"]))
            case "step":
                self.amend(binding_ids=tuple(map(str, event["ids"])), raised=tuple(map(str, event["raised"])))
            case "skipped":
                log.skipped[str(event["module"])] = str(event["error"])
            case "note":
                log.notes[str(event["key"])] = str(event["value"])
            case "idle":
                log.idle.append(str(event["module"]))
            case "still-mapped":
                log.still_mapped = True
            case "translators":
                log.translators = [*map(self.shorten, event["libraries"])]
                wrong = ((str(key), self.shorten(path), *map(str, rest)) for key, path, *rest in event["wrong"])
                log.mistranslations = [Mistranslation(*each) for each in wrong]
            case "testing":
                log.test_runs += 1
            case "working":
                log.is_working = bool(event["now"])
            case "tests":
                log.test_runs -= 1
                before = log.tests or Tests()
                log.tests = Tests(before.passed + int(event["passed"]), before.failed | {*map(str, event["failed"])})

    def import_event(self, event: dict[str, Any]) -> None:
        log = self.log
        makes_steps = log.is_program and "completed" not in log.shutdown
        match event["kind"]:
            case "importing" if makes_steps:
                self.begin(Phase.IMPORT, str(event["module"]))
            case "importing" if log.place.phase is not Phase.IMPORT:
                self.amend(imports=(*log.steps[-1].imports, str(event["module"])))
            case "imported" if makes_steps:
                self.begin(Phase.EXERCISE, "")
            case "import-failed" if makes_steps:
                self.log.failed_imports[str(event["error"])] = log.place.module or ""
            case "origin":
                log.origins[str(event["module"])] = self.shorten(event["path"])
            case "libraries":
                self.add_loaded(event["paths"])
            case "changed":
                self.add_change(event)
            case "loading":
                self.loading.append(self.shorten(event["path"]))
            case "load-failed":
                log.failed_loads[self.loading.pop()] = str(event["error"])
            case "loaded":
                log.failed_loads.pop(path := self.loading.pop(), None)
                if event["names"] is not None:
                    log.names[path] = str(event["names"])
        log.place.extension = self.loading[-1] if self.loading else None

    def error_event(self, event: dict[str, Any]) -> None:
        log = self.log
        match event["kind"]:
            case "broken":
                log.pid, log.raised = None, self.raised(event)
            case "raised" | "exited":
                log.raised, log.exited = self.raised(event), event["kind"] == "exited"
            case "traceback":
                log.raised = self.raised(event)
            case "uncaught" | "test-failed" if not log.raised:
                log.raised = self.raised(event)
            case "incident":
                log.incidents.append(self.raised(event))

    def raised(self, event: dict[str, Any]) -> Raised:
        error, stack = str(event["error"]), str(event.get("stack", ""))
        # The innermost failed first. Its error may have been wrapped in another on the way out.
        blamed = (path for path, own in self.log.failed_loads.items() if own.partition(": ")[2] in error + stack)
        place = replace(self.log.place, extension=next(blamed, None))
        if module := self.log.failed_imports.get(error):
            place.phase, place.module = Phase.IMPORT, module
        return Raised(error, place, stack, tuple(map(self.shorten, event.get("files", ()))), str(event.get("what", "")))

    def begin(self, phase: Phase, module: str) -> None:
        self.log.place.phase, self.log.place.module = phase, module
        if self.log.is_program and self.log.steps[-1:] == [Step(Phase.EXERCISE, "")]:
            self.log.steps.pop()
        self.log.steps.append(Step(phase, module))

    def amend(self, **changes: Any) -> None:
        self.log.steps[-1] = replace(self.log.steps[-1], **changes)

    def add_change(self, event: dict[str, Any]) -> None:
        """Only the net change counts: a package may put a setting back."""
        state, files, step = str(event["state"]), [*map(self.shorten, event["files"])], self.log.steps[-1]
        before, after = (_masked(state, str(event[when])) for when in ("before", "after"))
        earlier = next((each for each in step.changes if each.state == state), None)
        change = Change(state, earlier.before if earlier else before, after, "".join(files[:1]), str(event["module"]))
        self.log.suspects[change] = files
        others = [each for each in step.changes if each is not earlier]
        self.amend(changes=(*others, change) if change.before != change.after else tuple(others))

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
            case "foreign-block" if self.open_fault:
                self.open_fault.foreign_block = True
            case "child-signal":
                log.child_signals.append(int(number))
            case "exit":
                log.exit_code = int(number)
            case "frame":
                self.add_frame(path, "", int(number, 16))
            case "end":
                self.open_fault = None
            case "library" | "module":
                self.add_loaded([text if kind == "library" else path])

    def begin_fault(self, kind: str, code: int) -> Fault:
        self.open_fault = Fault(kind, code, replace(self.log.place))
        self.log.faults.append(self.open_fault)
        self.log.last_fault = self.open_fault
        return self.open_fault

    def add_frame(self, path: str, symbol: str, offset: int) -> None:
        if self.open_fault and not path.endswith(_OWN_LIBRARIES):
            self.open_fault.frames.append(Frame(self.shorten(path), symbol, offset))

    def add_loaded(self, paths: list[str]) -> None:
        fresh = [path for path in map(self.shorten, paths) if path and path not in self.seen]
        fresh = [path for path in fresh if not path.endswith(_OWN_LIBRARIES)]
        if fresh:
            self.seen.update(fresh)
            self.amend(loaded=(*self.log.steps[-1].loaded, *fresh))

    def advance(self, moment: str) -> None:
        self.log.last_fault = None
        self.log.shutdown.append(moment)
        self.log.place.progress = len(self.log.shutdown)


def _masked(state: str, value: str) -> str:
    """A secret's value must not reach a report, but a change to it must still show."""
    if _SECRET.search(state) and value != "unset":
        return f"a hidden value ({hashlib.sha256(value.encode(errors='replace')).hexdigest()[:4]})"
    return re.sub(r"(?<=://)[^/@\s]+@", "", value)
