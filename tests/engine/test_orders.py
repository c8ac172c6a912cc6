from itertools import permutations

from hypothesis import given, settings
from hypothesis import strategies as st

from coimport.engine.orders import contains, plan_orders, shrink

seeded = settings(derandomize=True, max_examples=100, deadline=None, database=None)


@seeded
@given(st.data(), st.integers(1, 40))
def test_shrinking_finds_exactly_the_modules_at_fault(data, count):
    needed = sorted(data.draw(st.sets(st.integers(0, count - 1), min_size=1, max_size=4)))
    assert shrink(range(count), lambda order: contains(order, needed)) == tuple(needed)


@seeded
@given(st.integers(1, 10), st.randoms())
def test_whatever_fails_the_result_fails_and_has_nothing_to_spare(count, random):
    answers = {tuple(range(count)): True}

    def fails(order):
        return answers.setdefault(order, random.random() < 0.4)

    kept = shrink(range(count), fails)
    assert fails(kept)
    assert len(kept) == 1 or not any(fails(kept[:n] + kept[n + 1 :]) for n in range(len(kept)))


@seeded
@given(st.integers(2, 30), st.sets(st.frozensets(st.integers(0, 29), min_size=2, max_size=2)))
def test_every_pair_meets_in_both_orders_and_linked_pairs_alone(count, links):
    orders = [order for batch in plan_orders(range(count), lambda *pair: frozenset(pair) in links) for order in batch]
    assert len(set(orders)) == len(orders)
    for pair in permutations(range(count), 2):
        assert pair in orders if frozenset(pair) in links else any(contains(order, pair) for order in orders)
    assert count <= 4 or len(orders) <= 2 + 2 * len(links)


def test_three_modules_get_every_order():
    assert {order for batch in plan_orders("abc", lambda *_: False) for order in batch} == {
        *permutations("abc", 2),
        *permutations("abc", 3),
    }
