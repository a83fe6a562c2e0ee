"""`modify_order_items` in the built-in shop. The default order is 2 shirts and a mug, 10% off: 48,000 paid."""

from uuid import uuid4

import pytest

from agent import policy
from agent.refunds import get_ordered_quantities
from agent.shop import OrderChangedError
from agent.tools.write_conflicts import supersedes_change
from tests.support.shops.fixtures import (
    HUGE_SHIRT,
    LARGE_SHIRT,
    MUG,
    SHIRT,
    SMALL_SHIRT,
    SOLD_OUT_SHIRT,
    Item,
)
from tests.support.shops.harness import build_items, expect_tool_error

TOOL = "modify_order_items"


def build_swap(new, quantity=1, old=SHIRT):
    return [{"product_id": old.id, "new_product_id": new.id, "quantity": quantity}]


def get_amounts(change):
    return tuple(amount and amount.minor for amount in (change.refund, change.amount_due))


@pytest.mark.parametrize(
    ("arguments", "amounts", "quantities"),
    [
        ({"remove": build_items((MUG, 1))}, (9000, None), {SHIRT: 2}),
        ({"add": build_items((MUG, 2))}, (None, 20000), {SHIRT: 2, MUG: 3}),
        ({"swap": build_swap(LARGE_SHIRT)}, (None, None), {SHIRT: 1, LARGE_SHIRT: 1, MUG: 1}),
        ({"swap": build_swap(SMALL_SHIRT, 2)}, (9000, None), {SMALL_SHIRT: 2, MUG: 1}),
        ({"swap": build_swap(HUGE_SHIRT)}, (None, 4000), {SHIRT: 1, HUGE_SHIRT: 1, MUG: 1}),
        ({"remove": build_items((SHIRT, 1)), "add": build_items((MUG, 1))}, (8000, None), {SHIRT: 1, MUG: 2}),
    ],
)
def test_change_updates_lines_stock_and_amounts(harness, arguments, amounts, quantities):
    def count_stock_and_ordered_units():
        ordered = get_ordered_quantities(harness.get_order(purchase))
        return [harness.shop.find_product(item.id).stock + ordered[item.id] for item in (SHIRT, *quantities)]

    purchase = harness.world.create_purchase("confirmed")
    units_before = count_stock_and_ordered_units()
    assert get_amounts(harness.apply_write(TOOL, purchase, **arguments)) == amounts
    assert get_ordered_quantities(harness.get_order(purchase)) == {k.id: n for k, n in quantities.items()}
    assert count_stock_and_ordered_units() == units_before


@pytest.mark.parametrize(
    ("arguments", "code"),
    [
        ({}, "items_unchanged"),
        ({"swap": build_swap(SHIRT)}, "items_unchanged"),
        ({"remove": build_items((MUG, 2))}, "not_in_order"),
        ({"remove": build_items((SHIRT, 2)), "swap": build_swap(LARGE_SHIRT)}, "not_in_order"),
        ({"remove": build_items((SHIRT, 2), (MUG, 1))}, "no_items_left"),
        ({"remove": build_items((SHIRT, 2)), "add": build_items((SHIRT, 1))}, "bad_arguments"),
        ({"swap": build_swap(MUG)}, "not_a_variant"),
        ({"swap": build_swap(SOLD_OUT_SHIRT)}, "out_of_stock"),
        ({"add": build_items((MUG, 500))}, "out_of_stock"),
        ({"add": [{"product_id": "unknown"}]}, "product_not_found"),
    ],
)
def test_invalid_change_is_refused(harness, arguments, code):
    with expect_tool_error(code):
        harness.plan_write(TOOL, harness.world.create_purchase("confirmed"), **arguments)


def test_added_product_id_is_case_insensitive(harness):
    harness.world.add_item(Item("CAP", "Cap", "one", 5000, stock=1))
    first, second = (harness.world.create_purchase("confirmed") for _ in range(2))
    late = harness.plan_write(TOOL, second, add=[{"product_id": "cap"}])
    harness.apply_write(TOOL, first, add=[{"product_id": "cap"}])
    assert harness.shop.find_product("CAP").stock == 0
    with pytest.raises(OrderChangedError):
        harness.shop.apply_change(late, str(uuid4()))


def test_cancellation_after_a_removal_refunds_the_remainder(harness):
    purchase = harness.world.create_purchase("confirmed")
    harness.apply_write(TOOL, purchase, remove=build_items((MUG, 1)))
    cancellation = harness.plan_write("cancel_order", purchase)
    assert (cancellation.refund.minor, cancellation.stock) == (39000, {SHIRT.id: 2})


def test_only_a_first_change_with_nothing_due_can_skip_approval(harness):
    purchase = harness.world.create_purchase("confirmed")
    context = harness.create_context(purchase.buyer, {"approvals": {"up_to": {"item_change": 100000}}})
    assert harness.plan_write(TOOL, purchase, context, add=build_items((MUG, 1))).needs_approval_because
    reasons = [
        harness.apply_write(TOOL, purchase, context, swap=build_swap(LARGE_SHIRT)).needs_approval_because
        for _ in range(2)
    ]
    assert reasons == [None, policy.MAY_REPEAT]


def test_change_supersedes_a_waiting_one_for_the_same_unit(harness):
    purchase = harness.world.create_purchase("confirmed")
    waiting = harness.plan_write(TOOL, purchase, swap=build_swap(LARGE_SHIRT, 2))
    assert supersedes_change(harness.plan_write(TOOL, purchase, swap=build_swap(SMALL_SHIRT, 2)), waiting)
    assert not supersedes_change(harness.plan_write(TOOL, purchase, remove=build_items((MUG, 1))), waiting)
