"""Imports and concurrent approvals never change what a refund pays without a person seeing it."""

from pathlib import Path

import pytest

from agent import policy
from agent.state import Sender
from config.errors import InputError
from config.settings import get_settings
from connectors.shops.builtin.importer import import_shop
from models.tables.base import utcnow
from services import dependencies
from tests.support.scripts import call_tool, script_sequence

HEADER = (
    "order_id,customer_id,status,product_id,quantity,unit_price,currency,delivered_at,total_paid,shipping_fee"
)
SHOPIFY_HEADER = "Name,Email,Financial Status,Currency,Total,Lineitem quantity,Lineitem name,Lineitem price,Outstanding Balance"


def import_file(name, *lines):
    Path(name).write_text("\n".join(lines))
    return import_shop(Path(name), dependencies.get_database(), get_settings())


def import_order(*product_ids, total="", shipping=0):
    rows = (
        f"R-1,C001,delivered,{each},1,40000,KRW,{utcnow().date()},{total},{shipping}" for each in product_ids
    )
    import_file("orders.csv", HEADER, *rows)


def request_return(harness, product_id):
    items = [{"product_id": product_id}]
    harness.model.default = script_sequence(
        call_tool("initiate_return", order_id="R-1", reason="defective", items=items), "Noted."
    )
    return harness.run_ticket(f"Please return {product_id} from order R-1, it is broken")


def approve_action(harness, action_id):
    harness.http.post(
        f"/v1/actions/{action_id}/approve", json={"acknowledge_messages": True}
    ).raise_for_status()
    harness.run_tasks()


def list_refunds(harness):
    return sorted(row.change["refund"]["minor"] for row in harness.list_rows("shop_changes"))


@pytest.mark.parametrize(
    ("lines", "total", "returned", "expected"),
    [
        ("AB", "", "B", [40_000, 40_000]),
        ("AB", 40_000, "B", [40_000]),
        ("B", "", "B", [40_000]),
        ("B", 80_000, "B", [40_000]),
        ("XB", "", "X", [40_000]),
        ("AAB", 80_000, "A", [40_000]),
    ],
    ids=["unchanged", "net total", "line removed", "line removed, total kept", "renamed", "line repeated"],
)
def test_return_after_reimport_is_exact_or_handed_off(
    scripted, sample_database, lines, total, returned, expected
):
    harness = scripted(DESKHAND_POLICY__AUTO_APPROVE_UP_TO="500000")
    import_order("A", "B")
    request_return(harness, "A")
    import_order(*lines, total=total)
    ticket = request_return(harness, returned)
    assert list_refunds(harness) == expected
    assert ticket["hand_off_reason"] == (None if len(expected) == 2 else "needs_a_person")


def test_priced_item_with_nothing_to_refund_is_handed_off(scripted, sample_database):
    harness = scripted()
    import_order("A", total=0)
    assert request_return(harness, "A")["hand_off_reason"] == "needs_a_person"


def test_changed_amount_goes_back_for_approval(scripted, sample_database):
    harness = scripted()
    import_order("A", "B", shipping=3000)
    request_return(harness, "A")
    second = request_return(harness, "B")
    approve_action(harness, 1)
    approve_action(harness, 2)

    [listed] = harness.http.get("/v1/actions").json()["actions"]
    assert (listed["id"], listed["refund"], listed["waits_because"]) == (
        2,
        "43000 KRW",
        policy.AMOUNT_CHANGED,
    )
    assert harness.get_ticket(second["ticket_id"])["status"] == "awaiting_approval"
    stale_form = harness.http.post("/console/inbox/decide", data={"approve": 2, "revision-2": 0})
    assert (stale_form.status_code, list_refunds(harness)) == (409, [40_000])

    approve_action(harness, 2)
    assert list_refunds(harness) == [40_000, 43_000]


def test_anonymous_request_is_not_verified_by_a_later_message(scripted, sample_database):
    harness = scripted(DESKHAND_POLICY__AUTO_APPROVE_UP_TO="500000")
    harness.model.default = script_sequence(
        call_tool("initiate_return", order_id="ORD-1002", reason="defective"), "Noted."
    )
    harness.send_message("Please return ORD-1002, it is broken", Sender(None, None, "claimed"), "t")
    [action] = harness.run_ticket("Hello?", ticket="t")["actions"]
    assert (action["status"], action["waits_because"]) == ("awaiting_approval", "the sender is not verified")


@pytest.mark.parametrize(
    ("payment", "outstanding", "expected"),
    [
        ("partially_paid", "150.00", "50.00 USD"),
        ("paid", "0.00", "200.00 USD"),
        ("paid", "-9", "200.00 USD"),
        ("authorized", "", None),
    ],
)
def test_cancellation_refunds_only_what_a_shopify_order_paid(harness, payment, outstanding, expected):
    import_file(
        "orders.csv", SHOPIFY_HEADER, f"#1004,b@example.com,{payment},USD,200.00,1,Bench,200.00,{outstanding}"
    )
    [action] = harness.run_ticket("Please cancel order #1004", Sender(None, "b@example.com", "claimed"))[
        "actions"
    ]
    assert action["refund"] == expected


def test_partially_paid_order_without_its_balance_is_refused(harness):
    with pytest.raises(InputError, match="Outstanding Balance"):
        import_file(
            "orders.csv", SHOPIFY_HEADER, "#1004,b@example.com,partially_paid,USD,200.00,1,Bench,200.00,"
        )
