"""The teardown guard, which makes a use of memory that a destructor has freed into a certain crash.

The recorders do the work: see `recorder/guard.h`.
"""

import re
from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import TYPE_CHECKING

from coimport.model.attempts import Attempt, Phase, Sign, Status
from coimport.model.faults import Access, Misuse
from coimport.model.libraries import file_name
from coimport.probe.instrument import Instrument, Run, Setup, Use

if TYPE_CHECKING:
    from coimport.probe.log import Log

_FAILED_WAIT = re.compile(r"futex (facility|operation)", re.IGNORECASE)  # glibc's and Abseil's last words


@dataclass(frozen=True)
class Guarded:
    """What the guard saw in the processes of one run."""

    has_begun: bool = False
    sees_reads: bool = False  # it closed pages that also hold live blocks
    misuse: Misuse | None = None
    has_lost_a_process: bool = False  # one vanished while its pages were closed
    has_refused_a_call: bool = False  # a thread failed just after the kernel had met a closed page


def set_up(run: Run) -> Setup:
    variables = {"COIMPORT_GUARD": "writes" if run.scenario.is_gentle else "all"}
    if run.scenario.spared:
        variables["COIMPORT_GUARD_SPARES"] = "".join(f"{file_name(path)}/" for path in run.scenario.spared)
    return Setup(variables)


def read(run: Run, logs: Sequence["Log"]) -> Guarded:
    guarded = Guarded()
    for log in logs:
        has_closed_pages = False
        for line in log.other_lines:
            number, _, path = line.text.partition(" ")
            match line.kind:
                case "guard-began":
                    has_closed_pages = number.endswith("1")
                    guarded = replace(guarded, has_begun=True, sees_reads=has_closed_pages)
                case "guard-ended":
                    has_closed_pages = False
                case "guard-interfered":
                    guarded = replace(guarded, has_refused_a_call=True)
                case "freed-read" | "freed-write" | "freed-free" if not guarded.misuse:
                    access = Access(line.kind.removeprefix("freed-"))
                    guarded = replace(guarded, misuse=Misuse(access, run.shorten(path)))
        if has_closed_pages:
            guarded = replace(guarded, has_lost_a_process=True)
    return guarded


def judge(attempt: Attempt, guarded: Guarded) -> Attempt:
    """Say that the guard ended the process, or the child, since the signal alone would mislead."""
    if not guarded.misuse:
        return attempt
    sign = Sign.BAD_FREE if guarded.misuse.access is Access.FREE else None
    if _crashed_in_teardown(attempt):
        return replace(attempt, how=guarded.misuse, sign=sign)
    incidents = []
    for incident in attempt.incidents:
        if _crashed_in_teardown(incident):
            incidents.append(replace(incident, how=guarded.misuse, sign=sign))
        else:
            incidents.append(incident)
    return replace(attempt, incidents=tuple(incidents))


def may_have_interfered(attempt: Attempt, guarded: Guarded) -> bool:
    """Tell whether a closed page can have caused the failure.

    A thread that blocks signals is killed when it touches one, with no stack, and another thread's system call fails.
    """
    if guarded.misuse or not guarded.sees_reads or not (attempt.status.is_fault or attempt.incidents):
        return False
    if guarded.has_refused_a_call:
        return True
    if attempt.status is Status.HANG:  # coimport itself killed it
        return False
    if guarded.has_lost_a_process:
        return True
    return _crashed_in_teardown(attempt) and (not attempt.stacks or bool(_FAILED_WAIT.search(attempt.output)))


def _crashed_in_teardown(attempt: Attempt) -> bool:
    return attempt.status is Status.CRASH and attempt.phase is Phase.UNLOAD


INSTRUMENT = Instrument("teardown-guard", Use.ALWAYS, set_up, read, judge, may_have_interfered=may_have_interfered)
