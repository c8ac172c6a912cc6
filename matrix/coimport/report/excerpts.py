"""Cuts a shutdown timeline and native stacks down to what a person reads."""

from collections import Counter
from collections.abc import Collection, Sequence
from dataclasses import dataclass
from enum import StrEnum
from itertools import groupby

from coimport.model.attempts import Frame, Moment, Phase, Stack
from coimport.model.libraries import file_name, is_runtime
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
    """Keep every stage, the point of death with its neighbours, and the culprits' own teardown."""
    death = _index_of_death(timeline)
    teardowns = [moment for moment in timeline if moment.library is not None]
    is_short = len(teardowns) <= _LIBRARIES_KEPT_WHOLE

    def is_kept(index: int) -> bool:
        library = timeline[index].library
        return is_short or library is None or library in culprits or abs(index - death) <= 1

    stops = []
    for kept, group in groupby(range(len(timeline)), is_kept):
        indexes = list(group)
        if kept or len(indexes) == 1:
            for index in indexes:
                stops.append(Stop(timeline[index].phase, _label(timeline[index]), _fate(index, death)))
        else:
            first, label = indexes[0], f"teardown of {count(len(indexes), 'library')}"
            stops.append(Stop(timeline[first].phase, label, _fate(first, death), folded=True))
    return stops


def _index_of_death(timeline: Sequence[Moment]) -> int:
    for index, moment in enumerate(timeline):
        if moment.died:
            return index
    return len(timeline) + 1  # far enough that no moment is its neighbour


def _fate(index: int, death: int) -> Fate:
    if index == death:
        return Fate.DIED
    return Fate.DONE if index < death else Fate.UNREACHED


def _label(moment: Moment) -> str:
    if moment.library and file_name(moment.library) not in moment.label:
        return f"{moment.label} {moment.library}"
    return moment.label


def stack_lines(stacks: Sequence[Stack]) -> list[str]:
    """List the frames, innermost first. Threads that wait in the same place are shown once."""
    alike = Counter(stack for stack in stacks if stack.frames)
    lines = []
    for stack, number in list(alike.items())[:_THREADS]:
        if len(stacks) == 1 and stack.is_main:
            return _frame_lines(stack.frames)
        lines.append("main thread:" if stack.is_main else f"{count(number, 'other thread')}:")
        for line in _frame_lines(stack.frames):
            lines.append(f"  {line}")
    if hidden := sum(list(alike.values())[_THREADS:]):
        lines.append(f"... {count(hidden, 'more thread')}")
    return lines


def _frame_lines(frames: Sequence[Frame]) -> list[str]:
    """List one thread's frames. A run of them in the interpreter or a runtime is one line."""
    lines = []
    for library, group in groupby(_without_start_up(frames), lambda frame: frame.library):
        run = list(group)
        shown = run[:_FRAMES_PER_LIBRARY]
        if is_runtime(library):
            named = [frame for frame in run if frame.symbol]
            shown = (named or run)[:1]
        for frame in shown:
            lines.append(f"{file_name(library) or '?'}  {_place(frame)}")
        if len(run) > len(shown):
            lines[-1] += f"  (and {count(len(run) - len(shown), 'more frame')})"
    if len(lines) > _LINES_PER_STACK:
        return [*lines[:_LINES_PER_STACK], "..."]
    return lines


def _without_start_up(frames: Sequence[Frame]) -> Sequence[Frame]:
    for index in range(1, len(frames)):
        if frames[index].symbol in _START_UP:
            return frames[:index]
    return frames


def _place(frame: Frame) -> str:
    return demangle(frame.symbol) or f"+{frame.offset:#x}"
