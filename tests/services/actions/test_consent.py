"""Only what the customer last asked for is done, and each approval is carried out."""

import pytest
from sqlalchemy import delete

from agent.state import Sender
from models.actions import repository as actions
from models.actions.approvals import ALL_MESSAGES_ACKNOWLEDGED
from models.tables import shop
from services import dependencies
from services.actions import decisions
from tasks.registry import TASKS
from tests.support.scripts import ModelTurn, report_verdict, script_sequence
from tests.support.shops.fixtures import LARGE_SHIRT, MUG, NEW_ADDRESS, SHIRT, BuiltIn

NOTED = "Thank you for writing."


@pytest.fixture
def world(database):
    return BuiltIn(database.engine)


def send_request(harness, purchase, text, *calls, ticket=None):
    harness.model.default = script_sequence(ModelTurn(calls=list(calls)), NOTED)
    return harness.run_ticket(text, Sender(purchase.buyer.id, None, "verified"), ticket)


def list_statuses(ticket):
    return [action["status"] for action in ticket["actions"]]


def approve_all(harness, ticket):
    decisions.decide_actions(
        {action["id"]: ALL_MESSAGES_ACKNOWLEDGED for action in ticket["actions"]}, approve=True, by="staff"
    )


@pytest.mark.parametrize(
    ("text", "status"),
    [
        ("Please cancel order {other}.", "awaiting_approval"),
        ("주문 20270104-9999999 취소해 주세요", "awaiting_approval"),
        ("Please cancel order {this}.", "done"),
        ("Please cancel orders {other} and {this}.", "done"),
        ("Please cancel my order of the X1000 shirts.", "done"),
    ],
)
def test_asking_about_one_order_is_no_consent_for_another(scripted, world, text, status):
    harness, this = scripted(DESKHAND_POLICY__AUTO_APPROVE_UP_TO="50000"), world.create_purchase("confirmed")
    other = world.create_purchase("confirmed", this.buyer)
    ticket = send_request(
        harness, this, text.format(this=this.id, other=other.id), ("cancel_order", {"order_id": this.id})
    )
    assert list_statuses(ticket) == [status]


def test_a_corrected_address_replaces_the_one_that_waits(scripted, world):
    harness, purchase = scripted(), world.create_purchase("confirmed")
    for floor in ("5층", "6층"):
        arguments = NEW_ADDRESS | {"order_id": purchase.id, "address2": floor}
        ticket = send_request(
            harness, purchase, f"배송지는 {floor}입니다", ("change_shipping_address", arguments), ticket="t"
        )
    approve_all(harness, ticket)
    harness.run_tasks()
    assert list_statuses(harness.get_ticket("t")) == ["rejected", "done"]
    assert "6층" in dependencies.get_shop().find_order(purchase.buyer.id, purchase.id).shipping_address


@pytest.mark.parametrize(
    ("first", "tool", "then", "expected"),
    [
        (None, "initiate_return", {"product_id": MUG.id}, ["rejected", "done"]),
        (
            None,
            "exchange_items",
            {"product_id": SHIRT.id, "new_product_id": LARGE_SHIRT.id},
            ["rejected", "done"],
        ),
        ([{"product_id": SHIRT.id}], "initiate_return", {"product_id": MUG.id}, ["done", "done"]),
    ],
)
def test_a_later_request_for_the_same_units_replaces_the_one_that_waits(
    scripted, world, first, tool, then, expected
):
    harness, purchase = scripted(), world.create_purchase("delivered")
    order = {"order_id": purchase.id, "reason": "changed_mind"}
    send_request(
        harness, purchase, "Please return this.", ("initiate_return", order | {"items": first}), ticket="t"
    )
    approve_all(
        harness,
        send_request(
            harness, purchase, "Sorry, I meant this.", (tool, order | {"items": [then]}), ticket="t"
        ),
    )
    harness.run_tasks()
    assert list_statuses(harness.get_ticket("t")) == expected


def test_an_approval_is_carried_out_though_another_ends_in_a_hand_off(scripted, world, database):
    harness, first = scripted(), world.create_purchase("confirmed")
    second = world.create_purchase("confirmed", first.buyer)
    cancellations = [("cancel_order", {"order_id": each.id}) for each in (first, second)]
    ids = [
        each["id"]
        for each in send_request(harness, first, "Cancel both.", *cancellations, ticket="t")["actions"]
    ]
    with database.begin() as tx:  # the request is now a different one, which hands the ticket off
        change = harness.list_rows("actions")[0].change | {"occurrence": 1}
        actions.update_action(tx, ids[0], change=change)
    decisions.decide_action(ids[0], approve=True, by="staff")
    ((step, row_id),) = harness.list_due_tasks()
    TASKS[step](row_id)
    decisions.decide_action(ids[1], approve=True, by="staff")
    harness.run_tasks()
    ticket = harness.get_ticket("t")
    assert (ticket["status"], list_statuses(ticket)) == ("handed_off", ["failed", "done"])


def test_a_return_that_staff_undid_in_the_shop_is_not_reported_as_done(scripted, world, database):
    harness, purchase = (
        scripted(DESKHAND_POLICY__AUTO_APPROVE_UP_TO="50000"),
        world.create_purchase("delivered"),
    )
    request = ("initiate_return", {"order_id": purchase.id, "reason": "defective"})
    assert list_statuses(send_request(harness, purchase, "Please return my order.", request)) == ["done"]
    with database.begin() as tx:  # as when a hosted shop's return is declined
        tx.execute(delete(shop.changes))
    again = send_request(harness, purchase, "Please return my order.", request)
    assert (again["hand_off_reason"], list_statuses(again)) == ("needs_a_person", [])


def test_repeated_request_does_not_bypass_a_rejection(scripted, world):
    harness, purchase = (
        scripted(DESKHAND_POLICY__AUTO_APPROVE_UP_TO="50000"),
        world.create_purchase("delivered"),
    )
    request = ("initiate_return", {"order_id": purchase.id, "reason": "defective"})
    harness.model.verifier = script_sequence(report_verdict(return_it="only a question"), report_verdict())
    (action,) = send_request(harness, purchase, "Can I return it?", request)["actions"]
    decisions.decide_action(action["id"], approve=False, by="staff")
    harness.run_tasks()
    assert list_statuses(send_request(harness, purchase, "Please return my order.", request)) == [
        "awaiting_approval"
    ]
