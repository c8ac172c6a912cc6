"""Which import orders to try. Pure."""

import math
from collections.abc import Callable, Collection, Sequence
from dataclasses import dataclass
from itertools import combinations, permutations
from typing import TypeVar

from coimport.engine.request import Role

T = TypeVar("T")

EXHAUSTIVE_UP_TO = 4


@dataclass(frozen=True)
class Unit:
    """Modules of one distribution that are imported together, and moved about as one."""

    modules: tuple[str, ...]
    distribution: str = ""
    role: Role = Role.PUBLISHED

    @property
    def is_peer(self) -> bool:
        return self.role is Role.PEER

    @property
    def is_own(self) -> bool:
        return self.role in (Role.SUBJECT, Role.WHEEL)


def orders_of(
    units: Sequence[Unit], links: Collection[frozenset[str]]
) -> tuple[list[list[tuple[str, ...]]], list[str]]:
    """Rounds of module orders, and sentences on what they leave out. `links` holds the pairs that a hazard links.

    Each subject of a release meets the peers, and then the other subjects.
    """

    def linked(first: Unit, second: Unit) -> bool:
        are_siblings = first.is_own and first.distribution == second.distribution
        return (
            are_siblings
            or first.is_peer != second.is_peer
            or frozenset((first.distribution, second.distribution)) in links
        )

    peers = [unit for unit in units if unit.is_peer]
    subjects = dict.fromkeys(unit.distribution for unit in units if unit.role is Role.SUBJECT)
    groups = [[*(unit for unit in units if unit.distribution == name), *peers] for name in subjects] or [[*units]]
    planned, untried = list[tuple[Unit, ...]](), list[str]()
    for group in groups:
        orders = [order for orders in plan_orders(group, linked) for order in orders]
        untried += filter(None, [describe_untried(len(group), sum(len(order) == 2 for order in orders))])
        planned += orders
    if len(subjects) > 1:
        own = [unit for unit in units if not unit.is_peer]
        planned += [pair for pair in permutations(own, 2) if pair[0].distribution != pair[1].distribution]
        planned += [tuple(units), tuple(reversed(units))]
    rounds: dict[int, list[tuple[str, ...]]] = {}
    for order in planned:
        rounds.setdefault(min(len(order), 4), []).append(tuple(module for unit in order for module in unit.modules))
    for unit in (unit for unit in units if unit.is_own and len(unit.modules) > 2):
        rounds.setdefault(1, []).append(unit.modules[::-1])
        untried.append(f"The modules of {unit.distribution} were imported forwards and backwards, and not in pairs.")
    return [rounds[length] for length in sorted(rounds)], untried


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
        return "Each scenario ran once, so a rare fault could have been missed. See --repeat, or `repeat` in a config."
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
