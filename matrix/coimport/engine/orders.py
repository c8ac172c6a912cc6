"""Which import orders to try. Pure."""

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from itertools import combinations, permutations
from typing import TypeVar

T = TypeVar("T")

EXHAUSTIVE_UP_TO = 4


@dataclass(frozen=True)
class Unit:
    """Modules of one distribution that are imported together, and moved about as one."""

    modules: tuple[str, ...]
    distribution: str = ""
    is_peer: bool = False


def plan_orders(units: Sequence[T], linked: Callable[[T, T], bool]) -> list[list[tuple[T, ...]]]:
    """Rounds of orders, shortest first.

    A few units get every order of up to three. Many get the whole list forwards and backwards, which puts each pair
    in both orders, and the linked pairs alone as well, because a third import can hide a crash.
    """
    rounds: list[list[tuple[T, ...]]]
    whole = [tuple(units), tuple(reversed(units))] if len(units) > 3 else []
    if len(units) <= EXHAUSTIVE_UP_TO:
        rounds = [list(permutations(units, 2)), list(permutations(units, 3)), whole]
    else:
        rounds = [[order for pair in combinations(units, 2) if linked(*pair) for order in (pair, pair[::-1])], whole]
    return [orders for orders in rounds if orders]


def describe_untried(count: int, pairs_tried: int) -> str | None:
    if count <= 3:
        return None
    whole = f"Of the orders of all {count} modules, only forwards and backwards were tried"
    if count <= EXHAUSTIVE_UP_TO:
        return f"{whole}."
    pairs = math.perm(count, 2)
    return (
        f"{whole}. {pairs - pairs_tried} of the {pairs} ordered pairs, and every triple, were not tried on their own."
    )


def describe_missable(runs: int) -> str:
    """The highest failure rate at which all of `runs` would still pass 1 time in 20."""
    rate = 1 - 0.05 ** (1 / runs)
    if runs == 1:
        return "Each scenario ran once, so a fault that strikes now and then could have been missed; see --repeat."
    return f"Each scenario passed {runs} runs. A fault in under {rate:.1%} of runs could have been missed (95% level)."


def contains(order: Sequence[T], part: Sequence[T]) -> bool:
    remaining = iter(order)
    return all(item in remaining for item in part)


def shrink(order: Sequence[T], still_fails: Callable[[tuple[T, ...]], bool]) -> tuple[T, ...]:
    """A part of `order` that still fails, and from which no single item can be taken."""
    kept, size = tuple(order), max(len(order) // 2, 1)
    while True:
        start, before = 0, len(kept)
        while start < len(kept):
            candidate = kept[:start] + kept[start + size :]
            if candidate and still_fails(candidate):
                kept = candidate
            else:
                start += size
        if size == 1 and len(kept) == before:
            return kept
        size = max(min(size, len(kept)) // 2, 1)
