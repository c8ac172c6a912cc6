"""Decides how one process went, from its log and its exit."""

import re
from collections.abc import Callable
from dataclasses import replace
from pathlib import Path

from coimport.hosts.base import Exit
from coimport.hosts.posix import signal_name
from coimport.hosts.windows import status_name
from coimport.model.libraries import is_system_library
from coimport.model.scenarios import Attempt, Ending, Phase, Scenario, Sign, Stack, Status, Step
from coimport.probe.events import Fault, Log, Place
from coimport.probe.timeline import timeline_of

_STACK_BUFFER_OVERRUN, _HEAP_CORRUPTION = 0xC0000409, 0xC0000374
_GLIBC_HEAP = re.compile(r"free\(\): |double free|munmap_chunk\(\): |pointer being freed was not allocated")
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
        attempt = replace(attempt, phase=place.phase, module=place.module, extension=place.extension)
    return replace(
        attempt,
        steps=_steps(log, locate),
        timeline=timeline_of(log, place if attempt.status.is_fault else None),
        skipped=log.skipped,
        notes=log.notes,
        translators=tuple(log.translators),
        output=exit.output,
        seconds=exit.seconds,
    )


def _ending(log: Log, exit: Exit, scenario: Scenario, shorten: Callable[[str], str]) -> tuple[Attempt, Place]:
    place = log.place
    if log.pid is None:
        cause = log.error or exit.crash or ("timed out" if exit.code is None else f"exit code {exit.code}")
        return Attempt(Status.NOT_STARTED, detail=cause), place
    if forgiven := _forgiven_by_wine(log, exit, scenario, shorten):
        return forgiven
    if log.error is not None:
        return Attempt(Status.EARLY_EXIT if log.exited else Status.EXCEPTION, detail=log.error), place
    if crash := _crash(log, exit):
        return crash
    if exit.code is None:
        taken = [Stack(tuple(replace(f, library=shorten(f.library)) for f in s.frames), s.is_main) for s in exit.stacks]
        stacks = (*taken, *(fault.stack for fault in log.faults if fault.kind == "wait"))
        return Attempt(Status.HANG, detail=f"still running after {exit.seconds:.0f} s", stacks=stacks), place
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
    if exit.code == _HEAP_CORRUPTION or _GLIBC_HEAP.search(exit.output):
        return Sign.BAD_FREE
    return Sign.WILD_CALL if fault and fault.wild_call else None


def _forgiven_by_wine(
    log: Log, exit: Exit, scenario: Scenario, shorten: Callable[[str], str]
) -> tuple[Attempt, Place] | None:
    """Faults that end a process on Windows, and that Wine only logs."""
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
        attempt = Attempt(Status.CRASH, detail="a free that the heap refused", stacks=stacks, sign=Sign.BAD_FREE)
        return attempt, fault.place if fault else log.place
    return None


def _steps(log: Log, locate: Callable[[str], Path]) -> tuple[Step, ...]:
    steps = list(log.steps)
    for index, state, libraries in log.changes if steps else ():
        suspects = [library for library in libraries if not is_system_library(library)] or libraries
        if state == "flush-to-zero" and len(suspects) > 1:
            suspects = [library for library in suspects if _sets_flush_to_zero(locate(library))] or suspects
        changed = dict(steps[index].changed)
        if changed.pop(state, None) is None:  # a second change within one step puts it back
            changed[state] = suspects[0] if suspects else ""
        steps[index] = replace(steps[index], changed=changed)
    return tuple(steps)


def _sets_flush_to_zero(library: Path) -> bool:
    import mmap

    try:
        with library.open("rb") as file, mmap.mmap(file.fileno(), 0, access=mmap.ACCESS_READ) as data:
            return bool(_SETS_FLUSH_TO_ZERO.search(data))
    except (OSError, ValueError):
        return False
