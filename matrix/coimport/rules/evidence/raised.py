"""Notices that an exercise saw another exception than it does alone, even if it caught both."""

from collections.abc import Iterable
from dataclasses import dataclass

from coimport.model.scenarios import Attempt


@dataclass(frozen=True)
class ChangedException:
    module: str
    before: str
    after: str


def changed_exception(attempt: Attempt, baselines: Iterable[Attempt]) -> ChangedException | None:
    """Only the first difference counts, and only on the same line. After it the two runs take different paths."""
    expected = {step.module: step.raised for baseline in baselines for step in baseline.steps if step.raised}
    for step in attempt.steps:
        pairs = zip(expected.get(step.module, ()), step.raised, strict=False)
        for alone, here in [pair for pair in pairs if pair[0] != pair[1]][:1]:
            (before, _, line), (after, _, same_line) = alone.partition(" "), here.partition(" ")
            if line == same_line:
                return ChangedException(step.module, before, after)
    return None
