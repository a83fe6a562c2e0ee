"""A custom refund tool: its guards, its approval, and the amount that it pays out."""

import socket
from pathlib import Path

import pytest

from agent import policy
from agent.money import Money
from config.errors import ConfigError
from config.tools import CustomToolSettings
from connectors.custom.payouts import parse_payout
from models.actions import repository as actions
from services import dependencies
from tests.support.http_server import HttpServer, Response
from tests.support.scripts import ModelTurn, report_verdict, script_sequence

CONFIG = """
policy.auto_approve_up_to = 200000
{more}
[tools.http.refund]
description = "Refunds an order."
url = "{url}"
parameters = {{ orderId = {{}}, customerId = {{}}, why = {{ required = false }}, amount = {{ type = "number", required = false }} }}
{traits}
"""
REFUND = ("refund", {"orderId": "ORD-1002"})
RETURN = ("initiate_return", {"order_id": "ORD-1002", "reason": "defective"})


@pytest.fixture
def erp():
    def handle(request):
        server.received.append(request.json()["arguments"])
        return server.answer

    with HttpServer(handle) as server:
        server.received, server.answer = [], Response({"refunded": True})
        yield server


@pytest.fixture
def create_harness(scripted, sample_database, erp):
    def open_one(more="", url=erp.url, traits="amount_argument = false"):
        Path("deskhand.toml").write_text(CONFIG.format(url=url, more=more, traits=traits))
        return scripted()

    return open_one


def request_write(harness, write, text="Please refund order ORD-1002, it is broken."):
    harness.model.default = script_sequence(ModelTurn(calls=[write]), "Thank you for writing.")
    return harness.run_ticket(text)


def get_status(ticket):
    return ticket["actions"][0]["status"]


@pytest.mark.parametrize(
    ("first", "second"),
    [(REFUND, ("refund", {"orderId": "ORD-1002", "why": "broken"})), (REFUND, RETURN), (RETURN, REFUND)],
)
def test_an_order_is_not_refunded_again_in_other_words_or_by_another_tool(create_harness, first, second):
    harness = create_harness()
    assert [get_status(request_write(harness, each)) for each in (first, second)] == [
        "done",
        "awaiting_approval",
    ]


def test_the_customer_and_the_order_are_guarded_however_their_names_are_spelt(create_harness, erp):
    harness = create_harness()
    attempts = [{"orderId": "ORD-1003"}, {"orderId": "ORD-1002", "customerId": "C002"}, REFUND[1]]
    results = [request_write(harness, ("refund", each))["tool_calls"][-1]["result"] for each in attempts]
    assert [each.get("error") for each in results] == ["order_not_found", "bad_arguments", None]
    assert erp.received == [{"orderId": "ORD-1002", "customerId": "C001"}]


def test_custom_tool_can_always_require_approval(create_harness):
    assert (
        get_status(request_write(create_harness("policy.approvals.up_to.refund = 0"), REFUND))
        == "awaiting_approval"
    )


def test_a_limit_for_an_unknown_action_stops_start_up(create_harness):
    create_harness("policy.approvals.up_to.refnud = 0")
    with pytest.raises(ConfigError, match="refnud"):
        dependencies.get_tools()


def test_an_empty_answer_is_a_success(create_harness, erp):
    erp.answer = Response(b"", 201)
    assert get_status(request_write(create_harness(), REFUND)) == "done"


@pytest.mark.parametrize("fault", ["down", "throttled"])
def test_unaccepted_write_waits_with_a_known_outcome(create_harness, erp, fault):
    erp.answer = Response({}, 429)
    with socket.socket() as deaf:  # bound but not listening, so it refuses connections
        deaf.bind(("127.0.0.1", 0))
        url = f"http://127.0.0.1:{deaf.getsockname()[1]}" if fault == "down" else erp.url
        assert request_write(create_harness(url=url), REFUND)["status"] == "working"
    with dependencies.get_database().autocommit() as tx:
        action = actions.get_action(tx, 1)
    assert (action.status, action.started_at) == ("running", None)


def test_an_approved_write_whose_tool_was_removed_fails_and_goes_to_a_person(create_harness, erp):
    harness = create_harness()
    harness.model.verifier = script_sequence(report_verdict(refund="not requested"), report_verdict())
    ticket = request_write(harness, REFUND, "Where is order ORD-1002?")
    del dependencies.get_tools()["refund"]
    harness.http.post(f"/v1/actions/{ticket['actions'][0]['id']}/approve").raise_for_status()
    harness.run_tasks()
    after = harness.http.get(f"/v1/tickets/{ticket['ticket_id']}").json()
    assert (after["status"], after["actions"][0]["status"], erp.received) == ("handed_off", "failed", [])


def build_refund_call(amount):
    return "refund", {"orderId": "ORD-1002", "amount": amount}


def approve_action(harness, ticket):
    harness.http.post(
        f"/v1/actions/{ticket['actions'][0]['id']}/approve", json={"acknowledge_messages": True}
    ).raise_for_status()
    harness.run_tasks()
    return harness.get_ticket(ticket["ticket_id"])


@pytest.mark.parametrize(
    ("traits", "write"), [("", build_refund_call(4_200_000)), ('amount_argument = "amount"', REFUND)]
)
def test_write_with_unknown_amount_waits_for_approval(create_harness, erp, traits, write):
    [action] = request_write(create_harness(traits=traits), write)["actions"]
    assert (action["status"], action["waits_because"]) == ("awaiting_approval", policy.AMOUNT_UNKNOWN)
    assert erp.received == []


@pytest.mark.parametrize(
    ("amount", "error"),
    [
        (4_200_000, "over_order_total"),
        (160_001, "over_order_total"),
        (-5, "bad_arguments"),
        (0.5, "bad_arguments"),
    ],
)
def test_invalid_declared_amount_is_refused(create_harness, erp, amount, error):
    ticket = request_write(create_harness(traits='amount_argument = "amount"'), build_refund_call(amount))
    assert (ticket["tool_calls"][-1]["result"]["error"], ticket["actions"], erp.received) == (error, [], [])


def test_declared_amounts_are_reported_and_share_the_order_bound(create_harness, erp):
    harness = create_harness(traits='amount_argument = "amount"')
    first = request_write(harness, build_refund_call(100_000))
    assert [each["refund"] for each in first["events"] if each["event"] == "action_done"] == ["100000 KRW"]
    second, third = (
        request_write(harness, build_refund_call(60_000)),
        request_write(harness, build_refund_call(59_000)),
    )
    assert [each["refund"] for each in harness.http.get("/v1/actions").json()["actions"]] == [
        "60000 KRW",
        "59000 KRW",
    ]
    assert [get_status(approve_action(harness, each)) for each in (second, third)] == ["done", "failed"]
    assert request_write(harness, RETURN)["hand_off_reason"] == "needs_a_person"
    assert [each["amount"] for each in erp.received] == [100_000, 60_000]


def test_amount_in_minor_units_is_converted():
    traits = CustomToolSettings(amount_argument="cents", amount_unit="minor")
    assert parse_payout(traits, {"cents": 1999}, "USD") == (Money(1999, "USD"), None)


def test_unknown_amount_argument_stops_start_up(create_harness):
    create_harness(traits='amount_argument = "amuont"')
    with pytest.raises(ConfigError, match="amuont"):
        dependencies.get_tools()
