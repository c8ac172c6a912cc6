"""Parses the log that the watcher and the recorder write. A process can die, or scribble on it, at any byte."""

import contextlib
import re
from collections.abc import Callable, Mapping, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

from coimport.model.attempts import Change, Frame, Members, Phase, Step, Tests, Thrown
from coimport.model.faults import Raised, Within
from coimport.model.libraries import is_coimports_own, is_system_library
from coimport.probe.log import Fault, FaultKind, Log, Milestone, RecorderLine, Teardown, Traceback
from coimport.support.syntax import parse_literal

_GLIBC_FRAME = re.compile(r"(.*)\(([^()+]*?)(?:[+-]0x([0-9a-f]+))?\) ?\[0x[0-9a-f]+\]")
_FORKED = re.compile(rb"\{'kind': 'forked', 'pid': \d+, 'log': '([\w.-]+)', 'size': (\d+)")


def read_logs(paths: Sequence[Path], shorten: Callable[[str], str], tidy: Callable[[str], str] = str) -> list[Log]:
    """Read each process's log. A fork's goes on from what its parent had written by then.

    `shorten` is applied to paths, and `tidy` to the messages of exceptions.
    """
    data = {path.name: path.read_bytes() for path in paths}

    logs = []
    for path in paths:
        log = read_log(_with_inherited(path.name, data), shorten, tidy)
        log.name = path.name
        trap = _text_beside(path, ".trap")
        log.has_trapped = bool(trap)
        log.python_stacks = _text_beside(path, ".stacks") + trap
        log.is_unloading = b"'marked'" in data[path.name] and not Path(f"{path}.alive").exists()
        log.is_unfinished = Path(f"{path}.unfinished").exists()
        logs.append(log)
    if logs:  # what shells and other native code said of the processes that they ended or waited for
        endings = _text_beside(paths[0].with_name("endings"), "")
        logs[0].other_events += read_log(endings.encode(), shorten).other_events
    return logs


def _with_inherited(name: str, data: Mapping[str, bytes]) -> bytes:
    """Put before a fork's log what its parent had written by the time of the fork."""
    fork = _FORKED.match(data[name])
    if not fork:
        return data[name]
    parent, size_at_fork = fork[1].decode(), int(fork[2])
    if parent not in data or parent == name:
        return data[name]
    of_parent = _with_inherited(parent, data)
    inherited_by_parent = len(of_parent) - len(data[parent])
    return of_parent[: inherited_by_parent + size_at_fork] + data[name]


def _text_beside(log: Path, suffix: str) -> str:
    path = Path(f"{log}{suffix}")
    return path.read_text("utf-8", "replace") if path.exists() else ""


def read_log(data: bytes, shorten: Callable[[str], str], tidy: Callable[[str], str] = str) -> Log:
    reader = _Reader(shorten, tidy)
    *whole_lines, _cut_short = data.decode("utf-8", "replace").split("\n")
    for line in whole_lines:
        with contextlib.suppress(ValueError, SyntaxError, TypeError, LookupError, RecursionError, MemoryError):
            reader.read_line(line)
    return reader.log


class _Reader:
    """Each method that ends in `_event` and returns a bool says whether the event was one of its own."""

    def __init__(self, shorten: Callable[[str], str], tidy: Callable[[str], str]) -> None:
        self.detours: dict[str, str] = {}  # the installed library behind a relative path or a link
        self.shorten: Callable[[str], str] = lambda path: shorten(self.detours.get(path, path))
        self.log, self.tidy = Log(shorten=self.shorten), tidy
        self.open_fault: Fault | None = None  # the one whose stack is being read
        self.loading: list[str] = []  # native modules, outermost first
        self.seen: set[str] = set()  # libraries
        self.start_up = Step(Phase.IMPORT, "")  # what .pth files loaded and changed, which goes to the first step
        self.is_starting = False  # they are running, under watch

    def read_line(self, line: str) -> None:
        if line.startswith("{'kind'"):
            event = parse_literal(line)
            self.log.last_fault = None
            self.watcher_event(event)
        elif line.startswith("!"):
            kind, _, text = line[1:].partition(" ")
            self.recorder_event(kind, text)
        elif self.open_fault:
            if frame := _GLIBC_FRAME.fullmatch(line[:5000]):
                self.add_frame(frame[1], frame[2], int(frame[3] or "0", 16))
            elif line.startswith("[0x") and not self.open_fault.frames:
                self.add_frame("", "", 0)  # on Arm, the kernel's way into the handler can be in no library

    def watcher_event(self, event: dict[str, Any]) -> None:
        for handle in (self.process_event, self.script_event, self.import_event, self.error_event):
            if handle(event):
                return
        self.log.other_events.append(event)

    def process_event(self, event: dict[str, Any]) -> bool:
        log, place = self.log, self.log.place
        match event["kind"]:
            case "process":
                log.parent, log.python = event["parent"] and str(event["parent"]), str(event["python"])
                log.version, log.path = tuple(map(int, event["version"])), tuple(map(str, event["path"]))
            case "forked":
                self.become_fork(int(event["pid"]), str(event["log"]), int(event.get("threads", 0)))
            case "present":
                present = list(map(self.shorten, event["libraries"]))
                self.seen.update(present)
                self.start_up = replace(self.start_up, loaded=tuple(filter(_is_of_a_wheel, present)))
            case "starting":
                log.pid, self.is_starting = event["pid"] and int(event["pid"]), True
                place.phase = Phase.IMPORT
                log.steps.append(self.start_up)
            case "started":
                self.end_start_up()
                log.pid, log.is_program = int(event["pid"]), bool(event.get("is_program"))
                if log.is_program:
                    self.begin(Phase.EXERCISE, "")
            case "completed" | "atexit" | "finalizing":
                place.phase, place.module = Phase.FINALIZE, None
                if event["kind"] == "completed":
                    log.shutdown.clear()  # of libraries that were closed on the way
                    log.steps.append(Step(Phase.FINALIZE, ""))
                self.advance(Milestone(event["kind"]))
            case _:
                return False
        return True

    def become_fork(self, pid: int, parent: str, threads: int) -> None:
        """Keep what the parent had loaded, and forget its failures and its tests."""
        log = self.log
        log.is_fork = True
        log.pid, log.parent, log.threads_at_fork = pid, parent, threads
        log.faults, log.incidents, log.child_signals = [], [], []
        log.raised = None
        log.tests = None
        log.test_runs = 0
        log.is_working = False

    def script_event(self, event: dict[str, Any]) -> bool:
        log = self.log
        match event["kind"]:
            case "begin":
                self.begin(Phase.IMPORT if event["phase"] == "preload" else Phase(event["phase"]), str(event["module"]))
            case "step":
                thrown = tuple(_thrown(*facts) for facts in event["raised"])
                counts = _counts_in(event)
                ids = tuple(map(str, event["ids"]))
                self.amend(binding_ids=ids, thrown=thrown, thrown_counts=counts, raised=tuple(map(str, thrown)))
            case "cut-short":
                self.amend(cut_short_at=(*log.steps[-1].cut_short_at, int(event["line"])))
            case "thrown-by-exit":
                for index, step in enumerate(log.steps):
                    if step.phase is Phase.EXERCISE and step.module == event["module"]:
                        log.steps[index] = replace(step, thrown_counts=_counts_in(event))
            case "skipped":
                log.skipped[str(event["module"])] = self.error_in(event)
            case "note":
                log.notes[str(event["key"])] = str(event["value"])
            case "idle":
                log.idle.append(str(event["module"]))
            case "still-mapped":
                log.still_mapped = True
            case "unrun-test":
                log.unrun_tests.append(str(event["name"]))
            case "testing":
                log.test_runs += 1
            case "working":
                log.is_working = bool(event["now"])
            case "tests":
                log.test_runs -= 1
                before = log.tests or Tests()
                log.tests = Tests(before.passed + int(event["passed"]), before.failed | {*map(str, event["failed"])})
            case _:
                return False
        return True

    def import_event(self, event: dict[str, Any]) -> bool:
        log = self.log
        makes_steps = log.is_program and not log.has_completed
        match event["kind"]:
            case "importing" if self.is_starting:
                log.place.module = str(event["module"])
            case "importing" if makes_steps:
                self.begin(Phase.IMPORT, str(event["module"]))
                self.amend(on_main_thread=bool(event.get("on_main_thread", True)))
            case "importing" if log.place.phase is not Phase.IMPORT:
                self.amend(imports=(*log.steps[-1].imports, str(event["module"])))
            case "imported" if makes_steps:
                self.begin(Phase.EXERCISE, "")
            case "import-failed" if makes_steps:
                self.log.failed_imports[self.error_in(event)] = log.place.module or ""
            case "origin":
                log.origins[str(event["module"])] = self.shorten(event["path"])
            case "detour":
                self.detours[str(event["given"])] = str(event["path"])
            case "libraries":
                self.add_loaded(event["paths"])
            case "changed":
                self.add_change(event)
            case "loading":
                self.loading.append(self.shorten(event["path"]))
            case "ctypes":
                path = self.shorten(event["path"])
                log.ctypes_loads[path] = log.ctypes_loads.get(path, False) or bool(event["is_global"])
            case "reinitialised":
                log.reinitialised.append(self.shorten(event["path"]))
            case "load-failed":
                log.failed_loads[self.loading.pop()] = self.error_in(event)
            case "loaded":
                path = self.loading.pop()
                log.failed_loads.pop(path, None)
                if event["names"] is not None:
                    log.names[path] = str(event["names"])
                    log.members[path] = {holder: Members(*names) for holder, names in event["members"].items()}
            case "package-ready":
                members = {holder: Members(*names) for holder, names in event["members"].items()}
                log.later_members[self.shorten(event["path"])] = members
            case _:
                return False
        log.place.extension = self.loading[-1] if self.loading else None
        return True

    def error_event(self, event: dict[str, Any]) -> bool:
        log = self.log
        match event["kind"]:
            case "broken":
                log.pid, log.raised = None, self.traceback_in(event)
            case "raised" | "exited":
                log.raised = self.traceback_in(event)
                log.raised_system_exit = event["kind"] == "exited"
            case "traceback":
                log.raised = self.traceback_in(event)
            case "uncaught" | "test-failed" if not log.raised:
                log.raised = self.traceback_in(event)
            case "incident":
                log.incidents.append(self.traceback_in(event))
            case _:
                return False
        return True

    def error_in(self, event: dict[str, Any]) -> Raised:
        kind, message = event["error"]
        return Raised(str(kind), self.tidy(str(message)))

    def traceback_in(self, event: dict[str, Any]) -> Traceback:
        error, stack = self.error_in(event), str(event.get("stack", ""))
        place = replace(self.log.place, extension=None)
        for path, own in self.log.failed_loads.items():
            # The innermost failed first. Its error may have been wrapped in another on the way out.
            if own.message in error.message + self.tidy(stack):
                place.extension = path
                break
        if module := self.log.failed_imports.get(error):
            place.phase, place.module = Phase.IMPORT, module
        files = tuple(map(self.shorten, event.get("files", ())))
        return Traceback(error, place, stack, files, Within(event.get("what", Within.SCRIPT)))

    def end_start_up(self) -> None:
        if self.is_starting:
            self.start_up, self.is_starting = self.log.steps.pop(), False

    def begin(self, phase: Phase, module: str) -> None:
        self.end_start_up()
        self.log.place.phase, self.log.place.module = phase, module
        if self.log.is_program and self.log.steps[-1:] == [Step(Phase.EXERCISE, "")]:
            self.log.steps.pop()
        early = self.start_up
        self.log.steps.append(Step(phase, module, loaded=early.loaded, changes=early.changes, handed=early.handed))
        self.start_up = Step(Phase.IMPORT, "")

    def amend(self, **changes: Any) -> None:
        self.log.steps[-1] = replace(self.log.steps[-1], **changes)

    def add_change(self, event: dict[str, Any]) -> None:
        """Keep only a step's net change to a setting, since a package may put it back."""
        state, before, after = str(event["state"]), str(event["before"]), str(event["after"])
        files = [self.shorten(file) for file in event["files"]]
        changes = []
        for earlier in self.log.steps[-1].changes:
            if earlier.state == state:
                before = earlier.before
            else:
                changes.append(earlier)
        change = Change(state, before, after, files[0] if files else "", str(event["module"]))
        self.log.suspects[change] = files
        if before != after:
            changes.append(change)
        self.amend(changes=tuple(changes))

    def recorder_event(self, kind: str, text: str) -> None:
        log, place = self.log, self.log.place
        number, _, path = text.partition(" ")
        match kind:
            case "finalized":
                if log.has_completed:
                    place.phase = Phase.UNLOAD
                self.advance(Milestone.FINALIZED)
            case "teardown":
                self.advance(Teardown(self.shorten(text)))
            case "detach":
                if place.teardown and place.phase is Phase.UNLOAD and not log.unreturned:
                    log.unreturned = replace(place)
                place.teardown = self.shorten(path)
                self.advance(Teardown(place.teardown))
            case "detached":
                place.teardown = None
                if log.unreturned and log.unreturned.teardown == self.shorten(path):  # it was only nested
                    log.unreturned = None
            case "inside":
                place.teardown = self.shorten(text)
                if self.open_fault:
                    self.open_fault.place.teardown = place.teardown
            case "signal":
                self.begin_fault(FaultKind.SIGNAL, int(number))
            case "fault" | "abort" | "bad-free":
                self.begin_fault(FaultKind(kind), int(number, 16))
            case "stack" | "thread":
                fault = self.open_fault or self.begin_fault(FaultKind.WAIT, 0)
                fault.is_main = number in ("main", "00000001")
            case "wild-call" if self.open_fault:
                self.open_fault.wild_call = True
            case "foreign-block" if self.open_fault:
                self.open_fault.foreign_block = True
            case "child-signal":
                log.child_signals.append((int(number), replace(place)))
            case "exit":
                log.exit_code = int(number)
            case "frame":
                self.add_frame(path, "", int(number, 16))
            case "end":
                self.open_fault = None
            case "library":
                self.add_loaded([text])
            case "glimpsed":
                self.add_glimpsed(self.shorten(text))
            case "handed":
                asker, library, name = text.split("\t")
                self.amend(handed=(*log.steps[-1].handed, (self.shorten(asker), self.shorten(library), name)))
            case "module":
                self.add_loaded([path])
            case _:
                log.other_lines.append(RecorderLine(kind, text, replace(place)))

    def begin_fault(self, kind: FaultKind, code: int) -> Fault:
        self.open_fault = Fault(kind, code, replace(self.log.place))
        self.log.faults.append(self.open_fault)
        self.log.last_fault = self.open_fault
        return self.open_fault

    def add_frame(self, path: str, symbol: str, offset: int) -> None:
        if self.open_fault and not is_coimports_own(path):
            self.open_fault.frames.append(Frame(self.shorten(path), symbol, offset))

    def add_loaded(self, paths: list[str]) -> None:
        fresh = []
        for path in map(self.shorten, paths):
            if path and path not in self.seen and not is_coimports_own(path):
                fresh.append(path)
        if fresh:
            self.seen.update(fresh)
            self.amend(loaded=(*self.log.steps[-1].loaded, *fresh))

    def add_glimpsed(self, path: str) -> None:
        if path not in self.seen and path not in self.log.steps[-1].glimpsed and not is_coimports_own(path):
            self.amend(glimpsed=(*self.log.steps[-1].glimpsed, path))

    def advance(self, moment: Milestone | Teardown) -> None:
        self.log.last_fault = None
        self.log.shutdown.append(moment)
        self.log.place.progress = len(self.log.shutdown)


def _thrown(kind: str, line: int, full_name: str = "") -> Thrown:
    return Thrown(str(kind), int(line), str(full_name))


def _counts_in(event: dict[str, Any]) -> dict[Thrown, int]:
    return {_thrown(*facts): int(times) for facts, times in dict(event.get("counts", {})).items()}


def _is_of_a_wheel(library: str) -> bool:
    return not is_system_library(library) and not is_coimports_own(library)
