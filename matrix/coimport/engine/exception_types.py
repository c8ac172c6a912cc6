"""Finds the lines of an exercise that raise another type of exception than they do alone. Pure."""

from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence

from coimport.model.attempts import Step, Thrown
from coimport.model.faults import OtherException


def changed_exceptions(step: Step, usual: Sequence[Step]) -> Iterator[OtherException]:
    """`usual` holds the same exercise's runs alone. A line that raises on only one side is no change."""
    if not any(alone.thrown == step.thrown for alone in usual):
        yield from _in_order(usual[0], step)
    if not any(alone.thrown_counts.keys() == step.thrown_counts.keys() for alone in usual):
        yield from _line_by_line(usual[0], step)


def _in_order(usual: Step, step: Step) -> Iterator[OtherException]:
    for alone, here in zip(usual.thrown, step.thrown, strict=False):
        if alone.line != here.line:
            return
        if alone != here:
            yield _change(alone, here)


def _line_by_line(usual: Step, step: Step) -> Iterator[OtherException]:
    """Look for one type in another's place. Order says nothing on threads, or once the runs' paths have parted."""
    usual_lines = _by_line(usual)
    for line, here in _by_line(step).items():
        alone = usual_lines[line]
        lost, gained = alone - here, here - alone
        if lost and gained and alone.keys() != here.keys():
            yield _change(min(lost, key=repr), min(gained, key=repr))


def _by_line(step: Step) -> defaultdict[int, Counter[Thrown]]:
    lines: defaultdict[int, Counter[Thrown]] = defaultdict(Counter)
    for thrown, times in step.thrown_counts.items():
        lines[thrown.line][thrown] = times
    return lines


def _change(alone: Thrown, here: Thrown) -> OtherException:
    if alone.type == here.type:
        return OtherException(here.full_name, alone.full_name, here.line)
    return OtherException(here.type, alone.type, here.line)
