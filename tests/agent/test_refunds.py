from dataclasses import replace

from hypothesis import given
from hypothesis import strategies as st

from agent.money import Money
from agent.refunds import (
    compute_exchange_balance,
    compute_refund,
    compute_unrefunded,
    get_remaining_quantities,
)
from agent.shop import Order, OrderLine, PastChange


def to_usd(minor):
    return Money(minor, "USD")


amounts = st.integers(0, 10**6).map(to_usd)
prices = st.integers(1, 10**6).map(to_usd)


def generate_orders(paid=None):
    line = st.builds(
        OrderLine,
        st.sampled_from("abc"),
        st.just("x"),
        st.integers(1, 4),
        prices,
        st.none() if paid is None else paid,
    )
    lines = st.lists(line, min_size=1, max_size=6).map(tuple)
    return st.builds(
        Order, st.just("1"), st.just("c"), st.just("delivered"), lines, amounts, amounts, st.just(to_usd(0))
    )


def sample_items(order, random):
    remaining = get_remaining_quantities(order)
    product = random.choice(sorted(remaining))
    return {product: random.randint(1, remaining[product])}


def apply_return(order, *change):
    return replace(order, changes=(*order.changes, PastChange(*change)))


@given(generate_orders(), st.randoms())
def test_returns_in_any_order_add_up_to_exactly_what_was_paid(order, random):
    while get_remaining_quantities(order):
        items = sample_items(order, random)
        refund = compute_refund(order, items, with_shipping=True)
        assert refund.minor >= 0
        order = apply_return(order, "return", items, refund, None)
    assert sum(change.refund.minor for change in order.changes) == order.total_paid.minor


@given(generate_orders(st.none() | amounts), st.randoms())
def test_no_mix_of_returns_exchanges_and_goodwill_pays_out_more_than_was_paid(order, random):
    paid_out = 0
    while get_remaining_quantities(order):
        kind, items, replacements = (
            random.choice(["return", "exchange", "refund"]),
            sample_items(order, random),
            {},
        )
        if kind == "return":
            refund = compute_refund(order, items, with_shipping=random.random() < 0.5).minor
        elif kind == "exchange":
            refund = max(
                0, -compute_exchange_balance(order, items, random.randint(0, 10**6), random.randint(0, 10**6))
            )
            replacements = {"z": 1}
        else:
            refund, items = random.randint(0, compute_unrefunded(order).minor), {}
            order = apply_return(order, "return", sample_items(order, random), to_usd(0), None)
        assert refund >= 0
        paid_out += refund
        order = apply_return(order, kind, items, to_usd(refund), None, replacements)
    assert paid_out + compute_unrefunded(order).minor == order.total_paid.minor


@given(generate_orders(amounts), st.randoms())
def test_refunds_that_the_shop_has_yet_to_make_count_too(order, random):
    promised = 0
    while get_remaining_quantities(order):
        items = sample_items(order, random)
        promised += compute_refund(order, items, with_shipping=True).minor
        order = apply_return(order, "return", items, None, None)
    assert promised <= order.total_paid.minor


@given(generate_orders(), st.randoms())
def test_an_unpaid_order_refunds_nothing(order, random):
    order = replace(order, is_paid=False)
    assert (
        compute_refund(order, sample_items(order, random), with_shipping=True)
        == compute_unrefunded(order)
        == to_usd(0)
    )
