"""Which releases to try, so that few tries find where passing turns to failing. Releases are known by position."""

from collections.abc import Callable, Collection
from itertools import pairwise

from coimport.model.findings import Verdict

Verdicts = dict[int, Verdict]  # one that is incomplete says nothing of its neighbours

_TRIES_WITHOUT_AN_EDGE = 12
_MOST_TRIES = 32


def find_edges(count: int, judge: Callable[[int], Verdict]) -> Verdicts:
    """Find a release that can be tested at each end, and then bisect."""
    verdicts: Verdicts = {}
    for end, inwards in ((count - 1, -1), (0, 1)):
        distance = 0
        while 0 <= (index := end + inwards * distance) < count:
            if index not in verdicts:
                verdicts[index] = judge(index)
            if verdicts[index] is not Verdict.INCOMPLETE:
                break
            distance = 2 * distance + 1  # releases that are too old to work come in long runs
    while len(verdicts) < _MOST_TRIES and (chosen := _next_try(count, verdicts)) is not None:
        verdicts[chosen] = judge(chosen)
    return verdicts


def tested(verdicts: Verdicts) -> list[int]:
    return sorted(index for index, verdict in verdicts.items() if verdict is not Verdict.INCOMPLETE)


def edges_in(verdicts: Verdicts) -> list[tuple[int, int]]:
    """List the neighbours, among those that could be tested, of which one passes and one fails."""
    return [(low, high) for low, high in pairwise(tested(verdicts)) if verdicts[low] is not verdicts[high]]


def untried_between(low: int, high: int, tried: Collection[int]) -> int | None:
    """Choose the one nearest to the middle."""
    untried = (index for index in range(low + 1, high) if index not in tried)
    return min(untried, key=lambda index: abs(2 * index - low - high), default=None)


def _next_try(count: int, verdicts: Verdicts) -> int | None:
    edges = edges_in(verdicts)
    for low, high in edges:
        if (index := untried_between(low, high, verdicts)) is not None:
            return index
    if edges or len(verdicts) >= _TRIES_WITHOUT_AN_EDGE:
        return None
    # Two ends that agree can hide releases that do not.
    widest = max(pairwise([-1, *sorted(verdicts), count]), key=lambda gap: (gap[1] - gap[0], gap))
    return untried_between(*widest, verdicts)
