"""Policy, exchanges and guests' tries, on the built-in shop."""

from datetime import datetime, time, timedelta
from uuid import uuid4

import pytest
from pydantic import ValidationError

from agent import policy
from agent.contacts import is_same_contact
from agent.money import Money
from agent.shop import Change, OrderChangedError
from agent.state import Sender
from config.policy import Policy
from tests.support.shops.fixtures import (
    HUGE_SHIRT,
    LARGE_SHIRT,
    MUG,
    SEOUL,
    SHIRT,
    SMALL_SHIRT,
    SOLD_OUT_SHIRT,
    Item,
)
from tests.support.shops.harness import build_items, expect_tool_error, open_desk


@pytest.fixture(scope="module")
def harness(tmp_path_factory):
    with open_desk("builtin", tmp_path_factory.mktemp("home")) as harness:
        yield harness


def build_swap(new, quantity=1, old=SHIRT):
    return [{"product_id": old.id, "new_product_id": new.id, "quantity": quantity}]


def get_stock(harness, *expected):
    return [harness.shop.find_product(item.id).stock for item in expected]


@pytest.mark.parametrize(
    ("rules", "reason", "days"),
    [
        ({"preset": "korea"}, "changed_mind", 7),
        ({"preset": "korea"}, "defective", 92),
        ({"preset": "eu"}, "changed_mind", 14),
        ({"preset": "korea", "return_window_days": {"changed_mind": 30}}, "changed_mind", 30),
        ({"preset": "korea", "return_window_days": {"changed_mind": 30}}, "wrong_item", 92),
        ({"preset": "korea", "tiers": {"vip": {"extra_return_days": 3}}}, "changed_mind", 10),
    ],
)
def test_a_window_ends_at_the_shops_midnight_and_counts_from_the_request(harness, rules, reason, days):
    purchase = harness.world.create_purchase(
        "delivered", harness.world.create_person(tier="VIP"), days_ago=200
    )
    last_date = purchase.delivered_at.astimezone(SEOUL).date() + timedelta(days=days)
    last_moment = datetime.combine(last_date, time(23, 59), SEOUL)
    assert harness.plan_write(
        "initiate_return", purchase, harness.create_context(purchase.buyer, rules, last_moment), reason=reason
    )
    too_late = harness.create_context(purchase.buyer, rules, last_moment + timedelta(minutes=1))
    with expect_tool_error("window_closed") as refusal:
        harness.plan_write("initiate_return", purchase, too_late, reason=reason)
    assert refusal.value.result.content["last_date"] == last_date.isoformat()


@pytest.mark.parametrize(
    ("rules", "reason", "refund", "payer"),
    [
        ({"preset": "korea"}, "changed_mind", 45000, "customer"),
        ({"preset": "eu"}, "changed_mind", 48000, "customer"),
        ({"return_shipping_fee": 2500}, "changed_mind", 42500, "customer"),
        ({"return_shipping_fee": 2500}, "defective", 48000, "shop"),
        ({"return_shipping_fee": 2500, "tiers": {"VIP": {"free_returns": True}}}, "other", 45000, "shop"),
    ],
)
def test_return_shipping_payer_follows_policy(harness, rules, reason, refund, payer):
    purchase = harness.world.create_purchase("delivered", harness.world.create_person(tier="VIP"))
    change = harness.plan_write(
        "initiate_return", purchase, harness.create_context(purchase.buyer, rules), reason=reason
    )
    assert (change.refund.minor, change.facts["return_shipping"]) == (refund, payer)


@pytest.mark.parametrize(
    ("marked", "listed"), [({"returnable": False}, []), ({"category": "Food"}, ["food"])]
)
def test_an_excluded_item_comes_back_only_if_the_shop_is_at_fault(harness, marked, listed):
    cake = Item(uuid4().hex, "Cake", "one", 5000)
    harness.world.add_item(cake, **marked)
    purchase = harness.world.create_purchase("delivered", lines=((cake, 1), (MUG, 1)))
    context = harness.create_context(purchase.buyer, {"not_returnable": listed})
    with expect_tool_error("not_returnable"):
        harness.plan_write("initiate_return", purchase, context, reason="changed_mind")
    assert harness.plan_write(
        "initiate_return", purchase, context, reason="changed_mind", items=build_items((MUG, 1))
    )
    assert harness.plan_write("initiate_return", purchase, context, reason="defective")


@pytest.mark.parametrize(("reason", "gain"), [("changed_mind", 1), ("defective", 0)])
def test_only_resalable_items_are_restocked(harness, reason, gain):
    (before,) = get_stock(harness, MUG)
    harness.apply_write(
        "initiate_return",
        harness.world.create_purchase("delivered"),
        reason=reason,
        items=build_items((MUG, 1)),
    )
    assert get_stock(harness, MUG) == [before + gain]


@pytest.mark.parametrize(
    ("new", "refund", "due"), [(LARGE_SHIRT, None, None), (SMALL_SHIRT, 9000, None), (HUGE_SHIRT, None, 8000)]
)
def test_an_exchange_settles_the_difference_and_moves_stock(harness, new, refund, due):
    purchase, (had, offered) = harness.world.create_purchase("delivered"), get_stock(harness, SHIRT, new)
    change = harness.apply_write("exchange_items", purchase, items=build_swap(new, 2))
    assert [money and money.minor for money in (change.refund, change.amount_due)] == [refund, due]
    assert bool(change.needs_approval_because) == bool(due)
    assert get_stock(harness, SHIRT, new) == [had + 2, offered - 2]
    with expect_tool_error("already_returned"):
        harness.plan_write("initiate_return", purchase, reason="defective", items=build_items((SHIRT, 1)))
    with expect_tool_error("needs_a_person"):
        harness.plan_write("initiate_return", purchase, reason="defective", items=build_items((new, 1)))
    assert (
        harness.plan_write(
            "initiate_return", purchase, reason="defective", items=build_items((MUG, 1))
        ).refund.minor
        == 9000
    )


@pytest.mark.parametrize(("new", "code"), [(MUG, "not_a_variant"), (SOLD_OUT_SHIRT, "out_of_stock")])
def test_an_exchange_needs_a_variant_in_stock(harness, new, code):
    with expect_tool_error(code):
        harness.plan_write(
            "exchange_items", harness.world.create_purchase("delivered"), items=build_swap(new)
        )


def test_the_last_unit_goes_to_one_of_two_exchanges(harness):
    last = Item("100000010009", "Shirt", "XL", 20000, stock=1)
    harness.world.add_item(last)
    first, second = harness.world.create_purchase("delivered"), harness.world.create_purchase("delivered")
    late = harness.plan_write("exchange_items", second, items=build_swap(last))
    harness.apply_write("exchange_items", first, items=build_swap(last))
    with pytest.raises(OrderChangedError):
        harness.shop.apply_change(late, str(uuid4()))
    assert (get_stock(harness, last), harness.get_order(second).changes) == ([0], ())


def test_guesses_are_limited_on_a_ticket_and_across_tickets(harness):
    purchase = harness.world.create_purchase("shipping")

    def guess(guest, contact, code, order_id=purchase.id):
        with expect_tool_error(code):
            harness.run_read(guest, "get_order_status", order_id=order_id, contact=contact)

    for spelling in (purchase.id, f"#{purchase.id}"):
        guest = harness.create_guest_context()
        for number in [0, 0, 1, 2, 3, 4]:
            guess(guest, f"{number}@example.com", "contact_mismatch", spelling)
        guess(guest, purchase.buyer.email, "too_many_tries")
    guess(harness.create_guest_context(), purchase.buyer.email, "too_many_tries")
    assert harness.run_read(harness.create_context(purchase.buyer), "get_order_status", order_id=purchase.id)[
        "items"
    ]


@pytest.mark.parametrize(
    ("given", "same"),
    [("01012345678", True), ("+82 10-1234-5678", True), ("0082 10 1234 5678", True)]
    + [(given, False) for given in ("5678", "1234-5678", "010-1234-5679", "", "-", "a@010-1234-5678")],
)
def test_a_phone_number_matches_only_in_full(given, same):
    assert is_same_contact(given, "010-1234-5678") == same


def build_change(kind, amount):
    return Change(kind=kind, subject={}, order_total=Money(amount, "KRW"), refund=Money(amount, "KRW"))


@pytest.mark.parametrize(
    ("kind", "total", "waits"),
    [
        ("return", 30000, False),
        ("return", 30001, True),
        ("cancellation", 50000, False),
        ("cancellation", 50001, True),
        ("address_change", 0, True),
    ],
)
def test_a_limit_for_one_action_only_lowers_the_general_one(kind, total, waits):
    limits = {"return": 30000, "cancellation": 99999, "address_change": 0}
    rules = Policy(preset="standard", auto_approve_up_to=50000, approvals={"up_to": limits})
    why = policy.get_approval_reason(
        build_change(kind, total), Sender("1", None, "verified"), "KRW", rules, requested=True
    )
    assert bool(why) == waits


def test_a_days_refunds_are_added_up():
    limits = Policy(preset="standard", approvals={"refunds_per_customer_per_day": 50000}).approvals
    earlier = [build_change("return", 30000)]
    assert not policy.get_daily_limit_reason(build_change("cancellation", 20000), earlier, limits)
    assert policy.get_daily_limit_reason(build_change("cancellation", 20001), earlier, limits)


@pytest.mark.parametrize(
    "bad",
    [
        {"preset": "mars"},
        {"return_window_days": {"bored": 3}},
        {"return_window_days": 7},
        {"approvals": {"remind_after_h": 48}},
    ],
)
def test_a_bad_policy_is_refused(bad):
    with pytest.raises(ValidationError):
        Policy.model_validate({"preset": "standard"} | bad)
