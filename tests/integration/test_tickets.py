"""Intake, routing and returns under default settings, with real workers."""

import json
import os
import signal
import threading
from concurrent.futures import ThreadPoolExecutor

import pytest

from tests.support.model_harness import list_writer_calls
from tests.support.scripts import ModelTurn, call_tool
from tests.support.servers import wait_until

ENV = {"DESKHAND_POLICY__AUTO_APPROVE_UP_TO": "110000", "DESKHAND_WORKERS__LEASE_S": "3"}


@pytest.fixture(scope="module")
def stack(new_stack, backend, model):
    with new_stack(backend, model.env() | ENV) as stack:
        yield stack.start_all()
    assert model.rejections == []


def list_models(ticket):
    return [each["model"] for each in list_writer_calls(ticket)]


def list_changes(stack, order_id):
    return stack.run_sql("SELECT * FROM shop_changes WHERE order_id = :id", id=order_id)


def test_a_repeated_message_gets_one_reply(stack):
    body = {"ticket_id": "twice", "message_id": 1, "text": "Where is my order?", "customer_id": "C003"}
    with ThreadPoolExecutor() as pool:
        codes = pool.map(lambda _: stack.http.post("/v1/messages", json=body).status_code, range(4))
    assert sorted(codes) == [200, 200, 200, 202]
    ticket = stack.wait_for_ticket("twice")
    assert len(ticket["replies"]) == 1
    assert "530098765435" in ticket["replies"][0]["text"]
    assert list_models(ticket) == []


def test_a_ticket_belongs_to_one_customer(stack):
    ticket = stack.send_message("Where is my order?", "C003")
    body = {"ticket_id": ticket, "message_id": "2", "text": "Where is my order?"}
    assert stack.http.post("/v1/messages", json=body | {"customer_id": "C001"}).status_code == 409
    assert (
        stack.http.post("/v1/messages", json=body | {"customer_email": "sam@example.com"}).status_code == 409
    )
    assert (
        stack.http.post("/v1/messages", json=body | {"customer_email": "Alex@example.com"}).status_code == 202
    )
    assert stack.wait_for_ticket(ticket)["verified"] is False


def test_the_api_needs_its_key_and_names_what_is_wrong(stack):
    assert stack.http.get("/v1/tickets/x", headers={"Authorization": "Bearer wrong"}).status_code == 401
    assert stack.http.get("/v1/tickets/x").status_code == 404
    assert stack.http.post("/v1/actions/999999/approve").status_code == 404
    response = stack.http.post("/v1/messages", json={"ticket_id": "x", "text": "Hi"})
    assert (response.status_code, response.json()) == (422, {"detail": "message_id: Field required"})


@pytest.mark.parametrize(
    ("text", "task_type", "served_by"),
    [
        ("What is your return policy?", "lookup", ["deepseek-flash"]),
        ("I want to return my keyboard", "chat", ["claude-sonnet-5-6"]),
        ("Cancel order ORD-1001 and return the keyboard from ORD-1002", "reasoning", ["claude-opus-5-6"]),
        ("상담원 연결해 주세요", "human", []),
    ],
)
def test_each_task_type_goes_to_its_tier(stack, text, task_type, served_by):
    ticket = stack.run_ticket(text)
    assert (ticket["task_type"], list_models(ticket)) == (task_type, served_by)
    assert ticket["events"][0]["reason"]


def test_a_read_only_tier_escalates_and_cannot_write(stack, model):
    sneak = call_tool("cancel_order", order_id="ORD-1004")
    model.add_script(
        "refund policy", sneak, call_tool("escalate"), call_tool("list_orders"), "Here is how it works."
    )
    ticket = stack.run_ticket("What is your refund policy?", "C002")
    assert list_models(ticket) == ["deepseek-flash"] * 2 + ["claude-sonnet-5-6"] * 2
    assert ticket["actions"] == []
    assert ["cancel_order" in model_input.tools for model_input in model.requests_with("refund policy")] == [
        0,
        0,
        1,
        1,
    ]


def test_asking_twice_makes_one_return(stack, model):
    same = ("initiate_return", {"order_id": "ORD-1003", "reason": "wrong_item"})
    model.add_script(
        "return ORD-1003",
        lambda model_input: (
            "It is in hand." if model_input.get_result(same[0]) else ModelTurn(calls=[same, same])
        ),
    )
    tickets = [stack.send_message("Please return ORD-1003, it is the wrong item", "C002") for _ in range(3)]
    actions = [action for ticket in tickets for action in stack.wait_for_ticket(ticket)["actions"]]
    assert [(action["status"], action["refund"]) for action in actions] == [("done", "102000 KRW")]
    assert stack.run_ticket("Please return ORD-1003", "C002")["actions"] == []
    assert len(list_changes(stack, "ORD-1003")) == 1


def test_a_return_over_the_limit_waits_for_its_approval(stack, model):
    model.add_script("return ORD-1007", call_tool("initiate_return", order_id="ORD-1007", reason="defective"))
    ticket = stack.run_ticket("I want to return ORD-1007, it is broken", "C004")
    assert (ticket["status"], list_changes(stack, "ORD-1007")) == ("awaiting_approval", [])
    assert stack.run_ticket("I want to return ORD-1007", "C004")["actions"] == []
    url = f"/v1/actions/{ticket['actions'][0]['id']}"
    assert [
        stack.http.post(f"{url}/{verb}", json={"acknowledge_messages": True}).status_code
        for verb in ("approve", "approve", "reject")
    ] == [
        200,
        200,
        409,
    ]
    ticket = stack.wait_for_ticket(ticket["ticket_id"])
    assert (ticket["status"], ticket["actions"][0]["status"]) == ("answered", "done")
    assert "₩119,000" in ticket["replies"][1]["text"]
    assert len(list_changes(stack, "ORD-1007")) == 1


def test_an_unverified_senders_write_waits_and_can_be_rejected_by_command(stack, model):
    model.add_script("cancel ORD-1008", call_tool("cancel_order", order_id="ORD-1008"))
    ticket = stack.run_ticket("Please cancel ORD-1008", None, customer_email="sam@example.com")
    assert "not verified" in stack.run_command("actions", "list").stdout
    assert "could not approve" in stack.run_command("actions", "reject", ticket["actions"][0]["id"]).stdout
    shown = json.loads(stack.run_command("show", ticket["ticket_id"], "--json").stdout)
    assert (shown["status"], shown["actions"][0]["status"]) == ("answered", "rejected")
    assert list_changes(stack, "ORD-1008") == []


def test_another_customers_order_looks_like_no_order(stack, model):
    tries = [
        ("initiate_return", {"order_id": each, "reason": "defective"}) for each in ("ORD-1002", "ORD-9999")
    ]
    model.add_script("not mine", ModelTurn(calls=tries), "I cannot find it.")
    ticket = stack.run_ticket("I want a return for something that is not mine", "C003")
    theirs, nobodys = [each["result"] | {"order_id": ""} for each in ticket["tool_calls"][-2:]]
    assert theirs == nobodys
    assert ticket["actions"] == []


def test_a_killed_worker_is_restarted_and_its_step_is_taken_again(stack, model):
    asked, killed = threading.Event(), threading.Event()

    def hang(_seen):
        asked.set()
        killed.wait(30)
        return "Too late."

    model.add_script("bad day", hang, "Recovered.")
    ticket = stack.send_message("It is a bad day")
    wait_until(asked.is_set)
    os.kill(stack.get_pid("steps"), signal.SIGKILL)
    killed.set()
    assert [reply["text"].split("\n")[0] for reply in stack.wait_for_ticket(ticket)["replies"]] == [
        "Recovered."
    ]
