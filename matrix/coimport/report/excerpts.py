"""Cuts a shutdown timeline and native stacks down to what a person reads."""

from collections.abc import Collection, Sequence
from dataclasses import dataclass
from enum import StrEnum
from itertools import groupby

from coimport.model.libraries import file_name, is_runtime
from coimport.model.scenarios import Frame, Moment, Phase, Stack
from coimport.support.symbols import demangle
from coimport.support.words import count

_LIBRARIES_KEPT_WHOLE = 6
_FRAMES_PER_LIBRARY = 2
_LINES_PER_STACK = 12
_THREADS = 4
_START_UP = ("__libc_start_main", "_start", "BaseThreadInitThunk")


class Fate(StrEnum):
    DONE = "done"
    DIED = "died"
    UNREACHED = "unreached"


@dataclass(frozen=True)
class Stop:
    """A moment of a timeline, or several libraries' teardown folded into one."""

    phase: Phase
    label: str
    fate: Fate
    folded: bool = False


def timeline_stops(timeline: Sequence[Moment], culprits: Collection[str] = ()) -> list[Stop]:
    """Keeps every stage, the point of death with its neighbours, and the culprits' own teardown."""
    death = next((index for index, moment in enumerate(timeline) if moment.died), len(timeline) + 1)
    is_short = sum(moment.library is not None for moment in timeline) <= _LIBRARIES_KEPT_WHOLE

    def is_kept(index: int) -> bool:
        library = timeline[index].library
        return is_short or library is None or library in culprits or abs(index - death) <= 1

    stops = []
    for kept, group in groupby(range(len(timeline)), is_kept):
        indexes = list(group)
        folded = not kept and len(indexes) > 1
        for index in indexes[:1] if folded else indexes:
            fate = Fate.DONE if index < death else Fate.DIED if index == death else Fate.UNREACHED
            label = f"teardown of {count(len(indexes), 'library')}" if folded else _label(timeline[index])
            stops.append(Stop(timeline[index].phase, label, fate, folded))
    return stops


def _label(moment: Moment) -> str:
    if moment.library and file_name(moment.library) not in moment.label:
        return f"{moment.label} {moment.library}"
    return moment.label


def stack_lines(stacks: Sequence[Stack]) -> list[str]:
    """Innermost frame first. Threads that wait in the same place are shown once."""
    alike: dict[Stack, int] = {}
    for stack in stacks:
        if stack.frames:
            alike[stack] = alike.get(stack, 0) + 1
    lines = []
    for stack, number in list(alike.items())[:_THREADS]:
        if len(stacks) > 1 or not stack.is_main:
            lines.append("main thread:" if stack.is_main else f"{count(number, 'other thread')}:")
            lines += [f"  {line}" for line in _frame_lines(stack.frames)]
        else:
            lines += _frame_lines(stack.frames)
    hidden = sum(list(alike.values())[_THREADS:])
    return lines + ([f"... {count(hidden, 'more thread')}"] if hidden else [])


def _frame_lines(frames: Sequence[Frame]) -> list[str]:
    """A run of frames in the interpreter or a runtime is one line, and the process's start-up is left out."""
    start_up = next((i for i, frame in enumerate(frames) if i and frame.symbol in _START_UP), len(frames))
    lines = []
    for library, group in groupby(frames[:start_up], lambda frame: frame.library):
        run = list(group)
        named = next((frame for frame in run if frame.symbol), run[0])
        shown = [named] if is_runtime(library) else run[:_FRAMES_PER_LIBRARY]
        lines += [f"{file_name(library) or '?'}  {_place(frame)}" for frame in shown]
        if len(run) > len(shown):
            lines[-1] += f"  (and {count(len(run) - len(shown), 'more frame')})"
    return lines[:_LINES_PER_STACK] + (["..."] if len(lines) > _LINES_PER_STACK else [])


def _place(frame: Frame) -> str:
    return demangle(frame.symbol) or f"+{frame.offset:#x}"
