"""Which releases to try, so that few tries find where passing turns to failing. Releases are known by position."""

from collections.abc import Callable, Collection
from itertools import pairwise

Outcomes = dict[int, bool | None]  # None: it could not be tested, and says nothing of its neighbours

_TRIES_WITHOUT_AN_EDGE = 12
_MOST_TRIES = 32


def find_edges(count: int, passes: Callable[[int], bool | None]) -> Outcomes:
    outcomes: Outcomes = {}
    for end, inwards in ((count - 1, -1), (0, 1)):
        distance = 0
        while 0 <= (index := end + inwards * distance) < count and outcomes.get(index) is None:
            if index not in outcomes:
                outcomes[index] = passes(index)
            if outcomes[index] is None:
                distance = 2 * distance + 1  # releases that are too old to work come in long runs
    while len(outcomes) < _MOST_TRIES and (chosen := _next_try(count, outcomes)) is not None:
        outcomes[chosen] = passes(chosen)
    return outcomes


def untried_between(low: int, high: int, tried: Collection[int]) -> int | None:
    """The one nearest to the middle."""
    untried = (index for index in range(low + 1, high) if index not in tried)
    return min(untried, key=lambda index: abs(2 * index - low - high), default=None)


def _next_try(count: int, outcomes: Outcomes) -> int | None:
    usable = sorted(index for index, outcome in outcomes.items() if outcome is not None)
    edges = [(low, high) for low, high in pairwise(usable) if outcomes[low] != outcomes[high]]
    if edges:
        return next((index for edge in edges if (index := untried_between(*edge, outcomes)) is not None), None)
    if len(outcomes) >= _TRIES_WITHOUT_AN_EDGE:
        return None
    # Two ends that agree can hide releases that do not.
    widest = max(pairwise([-1, *sorted(outcomes), count]), key=lambda gap: (gap[1] - gap[0], gap))
    return untried_between(*widest, outcomes)
