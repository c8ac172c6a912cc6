"""Which import orders to try. Pure."""

import math
from collections.abc import Callable, Collection, Sequence
from dataclasses import dataclass
from itertools import chain, combinations, permutations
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
        return self.role in (Role.PEER, Role.DEPENDENCY)

    @property
    def is_own(self) -> bool:
        return self.role in (Role.SUBJECT, Role.WHEEL)


def modules_of_partners(distributions: Collection[str], units: Sequence[Unit]) -> set[str]:
    modules: set[str] = set()
    for unit in units:
        if unit.is_peer and unit.distribution in distributions:
            modules.update(unit.modules)
    return modules


def orders_of(
    units: Sequence[Unit], links: Collection[frozenset[str]]
) -> tuple[list[list[tuple[str, ...]]], list[str]]:
    """Return rounds of module orders, and sentences on what they leave out. `links` are pairs that a hazard links."""

    def linked(first: Unit, second: Unit) -> bool:
        are_siblings = first.is_own and first.distribution == second.distribution
        return are_siblings or frozenset((first.distribution, second.distribution)) in links

    rounds: dict[int, list[tuple[str, ...]]] = {}
    for order in chain(*plan_orders(units, linked)):
        modules = tuple(chain.from_iterable(unit.modules for unit in order))
        rounds.setdefault(min(len(order), 4), []).append(modules)
    untried = []
    if sentence := describe_untried(len(units), len(rounds.get(2, ()))):
        untried.append(sentence)
    for unit in units:
        if unit.is_own and len(unit.modules) > 2:
            rounds.setdefault(1, []).append(unit.modules[::-1])
            untried.append(
                f"The modules of {unit.distribution} were imported forwards and backwards, and not in pairs."
            )
    return [rounds[length] for length in sorted(rounds)], untried


def plan_orders(units: Sequence[T], linked: Callable[[T, T], bool]) -> list[list[tuple[T, ...]]]:
    """Return rounds of orders, shortest first.

    A few units get every order of up to three. Many get the whole list forwards and backwards, which puts each pair
    in both orders, and the linked pairs alone as well, because a third import can hide a crash.
    """
    rounds: list[list[tuple[T, ...]]] = []
    if len(units) <= EXHAUSTIVE_UP_TO:
        rounds.append(list(permutations(units, 2)))
        rounds.append(list(permutations(units, 3)))
    else:
        pairs: list[tuple[T, ...]] = []
        for first, second in combinations(units, 2):
            if linked(first, second):
                pairs += [(first, second), (second, first)]
        rounds.append(pairs)
    if len(units) > 3:
        rounds.append([tuple(units), tuple(reversed(units))])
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
    """Tell of the highest failure rate at which all of `runs` would still pass 1 time in 20."""
    rate = 1 - 0.05 ** (1 / runs)
    if runs == 1:
        return "Each scenario ran once, so a rare fault could have been missed. See --repeat, or `repeat` in a config."
    return f"Each scenario passed {runs} runs. A fault in under {rate:.1%} of runs could have been missed (95% level)."


def contains(order: Sequence[T], part: Sequence[T]) -> bool:
    """Say whether all of `part` is in `order`, in the same order. Others may come between."""
    remaining = iter(order)
    return all(item in remaining for item in part)


def shrink(order: Sequence[T], still_fails: Callable[[tuple[T, ...]], bool]) -> tuple[T, ...]:
    """Return a part of `order` that still fails, and from which no single item can be taken."""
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
