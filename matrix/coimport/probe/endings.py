"""Decides how one process went, from its log and its exit."""

import re
from collections.abc import Callable
from dataclasses import replace
from pathlib import Path

from coimport.hosts.base import Exit
from coimport.hosts.posix import signal_name
from coimport.hosts.windows import status_name
from coimport.model.libraries import file_name, is_system_library
from coimport.model.scenarios import Attempt, Change, Ending, Phase, Scenario, Sign, Stack, Status, Step
from coimport.probe.events import Fault, Log, Place, Raised
from coimport.probe.timeline import timeline_of
from coimport.support.searching import holds

_STACK_BUFFER_OVERRUN, _HEAP_CORRUPTION = 0xC0000409, 0xC0000374
_BAD_FREE = re.compile(
    r"double free detected|double free or corruption \(fasttop|pointer being freed was not allocated"
)
_DAMAGED_HEAP = re.compile(
    r"^(free|malloc|realloc|munmap_chunk)\(\): |double free or corruption|corrupted ", re.MULTILINE
)
_OVERRUN = re.compile(r"invalid block tail|invalid .*(size|flags)|free block overwritten")
_FATAL = re.compile(
    r"^Fatal Python error: (Segmentation fault|Aborted|Bus error|Illegal instruction|Floating.*)", re.MULTILINE
)
_PYTHON_FRAME = re.compile(r'^  File "(.*)", line (\d+) in (.*)', re.MULTILINE)
_OWN_FRAME = re.compile(r"<frozen |.*coimport.probe.standalone.|.*coimport-\w+.hook.sitecustomize")
# `or 0x8040` followed by `ldmxcsr`: how -ffast-math's start-up code sets flush-to-zero on x86-64.
_SETS_FLUSH_TO_ZERO = re.compile(rb"\x40\x80\x00\x00.{0,8}?\x0f\xae", re.DOTALL)


def judge_process(
    log: Log,
    exit: Exit,
    scenario: Scenario,
    shorten: Callable[[str], str],
    locate: Callable[[str], Path],
    *,
    unloading: bool,
) -> Attempt:
    """`unloading` is the sign that a process without a recorder reached its exit handlers."""
    if unloading:
        log.place.phase = Phase.UNLOAD
    attempt, place = _ending(log, exit, scenario, shorten)
    if exit.gap and attempt.status.is_fault:
        attempt = Attempt(Status.HOST_GAP, phase=place.phase, module=place.module, detail=exit.gap)
    if attempt.status.is_fault:
        attempt = replace(attempt, phase=place.phase, module=place.module or None, extension=place.extension)
    if attempt.status in (Status.CRASH, Status.HANG):
        attempt = _with_python_stacks(attempt, log)
    return replace(
        attempt,
        steps=tuple(_with_changes(step, log, locate) for step in log.steps),
        timeline=timeline_of(log, place if attempt.status.is_fault else None),
        skipped=log.skipped,
        notes=log.notes,
        names=log.names,
        failed_loads=log.failed_loads,
        idle=tuple(log.idle),
        translators=tuple(log.translators),
        mistranslations=tuple(log.mistranslations),
        output=exit.output,
        seconds=exit.seconds,
    )


def crash_of_child(log: Log) -> Exit | None:
    """How a process ended, if it crashed, where only its parent was told."""
    if fault := next((each for each in log.faults if each.kind == "signal"), None):
        return Exit(-fault.code, signal_name(fault.code))
    if log.last_fault and log.last_fault.kind in ("fault", "abort"):
        code = log.last_fault.code if log.last_fault.kind == "fault" else _STACK_BUFFER_OVERRUN
        return Exit(code, status_name(code))
    if log.unreturned:
        return Exit(0)
    return Exit(1, fatal[1]) if (fatal := _FATAL.search(log.python_stacks)) else None


def raising(attempt: Attempt, raised: Raised) -> Attempt:
    return replace(
        attempt,
        status=Status.EXCEPTION,
        detail=raised.error,
        phase=raised.place.phase,
        module=raised.place.module or None,
        extension=raised.place.extension,
        python_stack=raised.stack,
        python_files=raised.files,
        timeline=(),
    )


def _with_python_stacks(attempt: Attempt, log: Log) -> Attempt:
    """faulthandler lists the innermost frame first, and the thread that it ran in as the current one."""
    threads = log.python_stacks.rpartition("Windows fatal exception")[2].split("\n\n")
    threads.sort(key=lambda text: "Current thread" not in text)
    lines, files = list[str](), list[str]()
    for text in threads:
        if frames := [frame for frame in _PYTHON_FRAME.findall(text) if not _OWN_FRAME.match(frame[0])]:
            lines.append("Another thread (most recent call last):" if lines else "Traceback (most recent call last):")
            lines += [f'  File "{file}", line {line}, in {name}' for file, line, name in reversed(frames)]
            files += [log.shorten(file) for file, _, _ in frames]
    return replace(attempt, python_stack="\n".join(lines), python_files=tuple(files))


def _ending(log: Log, exit: Exit, scenario: Scenario, shorten: Callable[[str], str]) -> tuple[Attempt, Place]:
    place, raised = log.place, log.raised
    if log.pid is None and not scenario.command:
        cause = exit.crash or ("timed out" if exit.code is None else f"exit code {exit.code}")
        return Attempt(Status.NOT_STARTED, detail=raised.error if raised else cause), place
    if forgiven := _forgiven_by_host(log, exit, scenario, shorten):
        return forgiven
    # A binary whose start-up failed often cannot shut down either, and the first fault is the one to tell.
    came_first = raised and raised.place.extension and "completed" in log.shutdown and exit.code != 0
    if raised and (not log.is_program or (exit.code and not exit.crash) or came_first):
        attempt = raising(Attempt(Status.EXCEPTION), raised)
        return replace(attempt, status=Status.EARLY_EXIT) if log.exited else attempt, raised.place
    if crash := _crash(log, exit):
        return crash
    if exit.code is None:
        taken = [Stack(tuple(replace(f, library=shorten(f.library)) for f in s.frames), s.is_main) for s in exit.stacks]
        stacks = (*taken, *(fault.stack for fault in log.faults if fault.kind == "wait"))
        return Attempt(Status.HANG, detail=f"still running after {exit.seconds:.0f} s", stacks=stacks), place
    if scenario.command:
        ended = Attempt(Status.EARLY_EXIT, detail=f"exit code {exit.code}") if exit.code else Attempt(Status.PASS)
        return ended, Place(Phase.EXERCISE) if "completed" in log.shutdown else place
    if "completed" not in log.shutdown:
        return Attempt(Status.EARLY_EXIT, detail=f"exit code {exit.code} before the script ended"), place
    if exit.code != (1 if scenario.ending is Ending.UNCAUGHT else 0):
        return Attempt(Status.CRASH, detail=f"exit code {exit.code}"), place
    if log.still_mapped:
        return Attempt(Status.NOT_APPLICABLE, detail=f"{scenario.unload} stayed mapped after it was closed"), place
    return Attempt(Status.PASS), place


def _crash(log: Log, exit: Exit) -> tuple[Attempt, Place] | None:
    fault = _fatal_fault(log, exit)
    if fault is None:
        # Without a stack: no recorder, a signal that cannot be caught, or a fail-fast.
        if not exit.crash and not log.unreturned:
            return None
        detail = exit.crash or "a DLL's detach was cut short"
        return Attempt(Status.CRASH, detail=detail, sign=_sign(None, exit)), log.unreturned or log.place
    names = {"signal": signal_name(fault.code), "fault": status_name(fault.code), "abort": "abort"}
    detail = names[fault.kind] or f"exception 0x{fault.code:08X}"
    return Attempt(Status.CRASH, detail=detail, stacks=(fault.stack,), sign=_sign(fault, exit)), fault.place


def _fatal_fault(log: Log, exit: Exit) -> Fault | None:
    """On Windows the recorder also sees exceptions that a library goes on to handle."""
    cut_short = log.unreturned or (log.place if log.place.teardown and exit.code is not None else None)
    for fault in reversed(log.faults):
        ended_process = exit.code == fault.code or (fault.kind == "abort" and exit.code in (3, _STACK_BUFFER_OVERRUN))
        ended_detach = cut_short is not None and fault.place.teardown == cut_short.teardown
        if fault.kind == "signal" or (fault.kind in ("fault", "abort") and (ended_process or ended_detach)):
            return fault
    return None


def _sign(fault: Fault | None, exit: Exit) -> Sign | None:
    if (fault and fault.foreign_block) or _BAD_FREE.search(exit.output):
        return Sign.BAD_FREE
    if exit.code == _HEAP_CORRUPTION or _DAMAGED_HEAP.search(exit.output):
        return Sign.DAMAGED_HEAP
    return Sign.WILD_CALL if fault and fault.wild_call else None


def _forgiven_by_host(
    log: Log, exit: Exit, scenario: Scenario, shorten: Callable[[str], str]
) -> tuple[Attempt, Place] | None:
    """Faults that end a process on Windows, and that an emulator only logs."""
    for library, symbol, importer in exit.missing_exports:
        extension = shorten(importer)
        step = next((step for step in log.steps if extension in step.loaded), None)
        if step and step.module in scenario.optional:
            log.skipped[step.module] = f"{library} lacks {symbol}"
            continue
        count = len({each[1] for each in exit.missing_exports if each[0] == library})
        detail = f"{library} lacks {symbol}" + (f" and {count - 1} more exports" if count > 1 else "")
        place = Place(step.phase, step.module, extension) if step else replace(log.place, extension=extension)
        return Attempt(Status.CRASH, detail=detail, sign=Sign.MISSING_EXPORT, lacking_library=library), place
    if exit.bad_frees:
        fault = next((fault for fault in log.faults if fault.kind == "bad-free"), None)
        stacks = (fault.stack,) if fault else ()
        sign = Sign.DAMAGED_HEAP if _OVERRUN.search(exit.bad_frees[0]) else Sign.BAD_FREE
        attempt = Attempt(Status.CRASH, detail="a free that the heap refused", stacks=stacks, sign=sign)
        return attempt, fault.place if fault else log.place
    return None


def _with_changes(step: Step, log: Log, locate: Callable[[str], Path]) -> Step:
    def suspects(change: Change) -> list[str]:
        handlers = (path for path in step.loaded if f"a handler in {file_name(path)}" in change.after)
        return [*log.suspects[change], *handlers]

    changes = tuple(replace(each, file=_changer(each, suspects(each), locate)) for each in step.changes)
    return replace(step, changes=changes, changed={each.state: each.file for each in changes})


def _changer(change: Change, files: list[str], locate: Callable[[str], Path]) -> str:
    """Several libraries load at once. The bytes or the handler's address may tell which of them it was."""
    suspects = [file for file in dict.fromkeys(files) if not is_system_library(file)] or files
    if change.state == "flush-to-zero" and len(suspects) > 1:
        suspects = [file for file in suspects if holds(locate(file), _SETS_FLUSH_TO_ZERO)] or suspects
    elif change.state.startswith("variable ") and len(suspects) > 1:
        name = re.compile(re.escape(change.state.partition(" ")[2].encode(errors="replace")))
        suspects = [file for file in suspects if holds(locate(file), name)] or suspects
    suspects.sort(key=lambda file: file_name(file) not in change.after)
    return suspects[0] if suspects else ""
