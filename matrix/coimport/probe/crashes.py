"""Tells whether a process crashed, how, and where."""

import re
from dataclasses import replace

from coimport.hosts.base import Exit
from coimport.hosts.posix import signal_name
from coimport.hosts.windows import status_name
from coimport.model.attempts import Attempt, Sign, Status
from coimport.model.faults import Crashed, LackedExports, Raised
from coimport.model.scenarios import Scenario
from coimport.probe.log import Fault, FaultKind, Log, Place

_STACK_BUFFER_OVERRUN, _HEAP_CORRUPTION = 0xC0000409, 0xC0000374
_EXIT_CODES_OF_ABORT = (3, _STACK_BUFFER_OVERRUN)  # on Windows

# What the allocators, Wine and Python say as a process dies.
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


def crash_of(log: Log, exit: Exit) -> tuple[Attempt, Place] | None:
    if fault := _fatal_fault(log, exit):
        how = Crashed(_name_of(fault) or f"exception 0x{fault.code:08X}")
        return Attempt(Status.CRASH, how=how, stacks=(fault.stack,), sign=_sign(fault, exit)), fault.place
    if exit.crash or log.unreturned:  # without a stack: no recorder, a signal that cannot be caught, or a fail-fast
        how = Crashed(exit.crash or "a DLL's detach was cut short")
        return Attempt(Status.CRASH, how=how, sign=_sign(None, exit)), log.unreturned or log.place
    return None


def crash_in_log(log: Log) -> Exit | None:
    """Work out the exit of a process that crashed from its log, since only its parent was told the real one."""
    if signals := log.faults_of(FaultKind.SIGNAL):
        return Exit(-signals[0].code, signal_name(signals[0].code))
    if log.last_fault and log.last_fault.kind is FaultKind.EXCEPTION:
        return Exit(log.last_fault.code, status_name(log.last_fault.code))
    if log.last_fault and log.last_fault.kind is FaultKind.ABORT:
        return Exit(_STACK_BUFFER_OVERRUN, status_name(_STACK_BUFFER_OVERRUN))
    if log.unreturned:
        return Exit(0)  # Windows keeps the exit code, and `crash_of` finds the rest in the log
    if fatal := _FATAL.search(log.python_stacks):
        return Exit(1, fatal[1])
    return log.crash


def crash_forgiven_by_host(log: Log, exit: Exit, scenario: Scenario) -> tuple[Attempt, Place] | None:
    """Find a fault that ends a process on Windows, and that Wine only logs.

    An optional module that lacks an export is added to `log.skipped`, as it would have been on Windows.
    """
    for library, symbol, importer in exit.missing_exports:
        extension = log.shorten(importer)
        step = next((step for step in log.steps if extension in step.loaded), None)
        if step and step.module in scenario.optional:
            log.skipped[step.module] = Raised("ImportError", f"{library} lacks {symbol}")
            continue
        others = [name for lacking, name, _ in exit.missing_exports if lacking == library]
        how = LackedExports(library, tuple(dict.fromkeys([symbol, *others])))
        place = Place(step.phase, step.module, extension) if step else replace(log.place, extension=extension)
        return Attempt(Status.CRASH, how=how, sign=Sign.MISSING_EXPORT), place
    if not exit.bad_frees:
        return None
    sign = Sign.DAMAGED_HEAP if _OVERRUN.search(exit.bad_frees[0]) else Sign.BAD_FREE
    attempt = Attempt(Status.CRASH, how=Crashed("a free that the heap refused"), sign=sign)
    if frees := log.faults_of(FaultKind.BAD_FREE):
        return replace(attempt, stacks=(frees[0].stack,)), frees[0].place
    return attempt, log.place


def _fatal_fault(log: Log, exit: Exit) -> Fault | None:
    """Find the fault that ended the process. On Windows the recorder also sees those that a library handles."""
    cut_short = log.unreturned
    if not cut_short and log.place.teardown and exit.code is not None:
        cut_short = log.place
    for fault in reversed(log.faults):
        if fault.kind is FaultKind.SIGNAL:
            return fault
        if fault.kind not in (FaultKind.EXCEPTION, FaultKind.ABORT):
            continue
        if exit.code == fault.code or (fault.kind is FaultKind.ABORT and exit.code in _EXIT_CODES_OF_ABORT):
            return fault
        if cut_short and fault.place.teardown == cut_short.teardown:
            return fault
    return None


def _name_of(fault: Fault) -> str:
    if fault.kind is FaultKind.SIGNAL:
        return signal_name(fault.code)
    if fault.kind is FaultKind.ABORT:
        return "abort"
    return status_name(fault.code)


def _sign(fault: Fault | None, exit: Exit) -> Sign | None:
    if (fault and fault.foreign_block) or _BAD_FREE.search(exit.output):
        return Sign.BAD_FREE
    if exit.code == _HEAP_CORRUPTION or _DAMAGED_HEAP.search(exit.output):
        return Sign.DAMAGED_HEAP
    if fault and fault.wild_call:
        return Sign.WILD_CALL
    return None
