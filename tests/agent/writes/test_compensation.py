"""Reshipments, refunds without a return, and coupons in the built-in shop. The default order paid 48,000."""

from datetime import datetime, timedelta
from uuid import uuid4

import pytest
from sqlalchemy import update

from agent.tools import payouts
from agent.tools.writes.reshipment import IN_TRANSIT
from models.tables import shop
from tests.support.shops.fixtures import MUG, SEOUL, SHIRT, SOLD_OUT_SHIRT
from tests.support.shops.harness import build_items, expect_tool_error

GOODWILL = {"goodwill": {"per_order": 5000, "per_customer": 8000}}
LOST_MUG = {"items": build_items((MUG, 1)), "reason": "lost"}


def apply_compensation(harness, tool, purchase, amount, rules=GOODWILL):
    context = harness.create_context(purchase.buyer, rules)
    return harness.apply_write(tool, purchase, context, amount=amount, reason="scratched")


def test_reshipment_takes_stock_and_happens_once(harness):
    purchase, stock = harness.world.create_purchase("delivered"), harness.shop.find_product(MUG.id).stock
    assert harness.apply_write("reship_items", purchase, **LOST_MUG).refund is None
    assert harness.shop.find_product(MUG.id).stock == stock - 1
    with expect_tool_error("needs_a_person"):
        harness.plan_write("reship_items", purchase, **LOST_MUG)
    with expect_tool_error("needs_a_person"):
        harness.plan_write("initiate_return", purchase, reason="defective", items=LOST_MUG["items"])
    shirts = harness.plan_write(
        "initiate_return", purchase, reason="defective", items=build_items((SHIRT, 2))
    )
    assert shirts.refund.minor == 36000


@pytest.mark.parametrize(
    ("status", "facts", "code"),
    [
        ("confirmed", {}, "not_shipped"),
        ("cancelled", {}, "order_cancelled"),
        ("delivered", {"days_ago": 100}, "window_closed"),
        ("delivered", {"lines": ((SOLD_OUT_SHIRT, 1),)}, "out_of_stock"),
    ],
)
def test_reshipment_is_refused(harness, status, facts, code):
    purchase = harness.world.create_purchase(status, **facts)
    with expect_tool_error(code):
        harness.plan_write("reship_items", purchase, items=build_items(purchase.lines[0]), reason="damaged")


def test_returned_item_is_not_reshipped(harness):
    purchase = harness.world.create_purchase("delivered")
    harness.apply_write("initiate_return", purchase, reason="defective", items=LOST_MUG["items"])
    with expect_tool_error("already_returned"):
        harness.plan_write("reship_items", purchase, **LOST_MUG)


def test_parcel_in_transit_is_reshipped_only_when_overdue_and_approved(harness):
    purchase = harness.world.create_purchase("shipping")
    context = harness.create_context(purchase.buyer, {"approvals": {"up_to": {"reshipment": 100000}}})

    def set_estimate(days):
        estimate = datetime.now(SEOUL).replace(tzinfo=None) + timedelta(days=days)
        with harness.database.begin() as tx:
            this_order = shop.orders.c.order_id == purchase.id
            tx.execute(update(shop.orders).where(this_order).values(estimated_delivery=estimate))

    set_estimate(1)
    with expect_tool_error("in_transit"):
        harness.plan_write("reship_items", purchase, context, **LOST_MUG)
    set_estimate(-2)
    assert (
        harness.plan_write("reship_items", purchase, context, **LOST_MUG).needs_approval_because == IN_TRANSIT
    )


def test_refunds_stop_at_the_percentage_limit(harness):
    purchase = harness.world.create_purchase("delivered")
    apply_compensation(harness, "issue_refund", purchase, 20000)
    with expect_tool_error("needs_a_person"):
        apply_compensation(harness, "issue_refund", purchase, 4001)
    assert (
        apply_compensation(harness, "issue_refund", purchase, 4000).needs_approval_because
        == payouts.COMPENSATED
    )


@pytest.mark.parametrize("tool", ["issue_refund", "issue_coupon"])
class TestCompensation:
    @pytest.mark.parametrize("amount", [0, -1, "10.5", "NaN", "1e400", "1e-9999999"])
    def test_invalid_amount_is_refused(self, harness, tool, amount):
        with expect_tool_error("bad_arguments"):
            apply_compensation(harness, tool, harness.world.create_purchase("delivered"), amount)

    def test_order_must_be_open_paid_and_recent(self, harness, tool):
        for code, status, facts in [
            ("order_cancelled", "cancelled", {}),
            ("not_paid", "confirmed", {"percent_off": 100, "shipping_fee": 0}),
            ("window_closed", "delivered", {"days_ago": 100}),
        ]:
            with expect_tool_error(code):
                apply_compensation(harness, tool, harness.world.create_purchase(status, **facts), 1000)

    def test_later_return_is_reduced_and_needs_approval(self, harness, tool):
        purchase = harness.world.create_purchase("delivered")
        apply_compensation(harness, tool, purchase, 5000)
        change = harness.plan_write("initiate_return", purchase, reason="defective")
        assert (change.refund.minor, change.needs_approval_because) == (43000, payouts.COMPENSATED)

    def test_reshipment_counts_towards_the_bound(self, harness, tool):
        first, second = (harness.world.create_purchase("delivered") for _ in range(2))
        everything = {"items": build_items(*first.lines), "reason": "lost"}
        harness.apply_write("reship_items", first, **everything)
        with expect_tool_error("needs_a_person"):
            apply_compensation(harness, tool, first, 3001)
        apply_compensation(harness, tool, second, 3001)
        with expect_tool_error("needs_a_person"):
            harness.plan_write("reship_items", second, **everything)


def test_coupons_stop_at_the_order_limit(harness):
    purchase = harness.world.create_purchase("delivered")
    change = apply_compensation(harness, "issue_coupon", purchase, 3000)
    assert (change.refund, change.get_terms()["coupon"]) == (None, "3000 KRW")
    with expect_tool_error("over_goodwill_limit"):
        apply_compensation(harness, "issue_coupon", purchase, 2001)


def test_retried_coupon_has_the_same_code(harness):
    purchase, key = harness.world.create_purchase("delivered"), str(uuid4())
    context = harness.create_context(purchase.buyer, GOODWILL)
    change = harness.plan_write("issue_coupon", purchase, context, amount=1000, reason="late")
    receipts = [harness.shop.apply_change(change, key) for _ in range(2)]
    assert receipts[0]["coupon_code"]
    assert receipts == [harness.shop.find_change(change, key)] * 2
    assert len(harness.get_order(purchase).changes) == 1
