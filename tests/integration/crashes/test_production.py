"""One fault at a time, on Redis, Postgres and real workers."""

import json
import os
import signal
import time
from contextlib import contextmanager

import pytest
from celery import Celery

from tests.support import model_server
from tests.support.model_requests import build_failure
from tests.support.scripts import ModelTurn, call_tool, report_verdict
from tests.support.servers import wait_until
from tests.support.stack import API_KEY, list_children

LEASE_S = 2


@pytest.fixture
def stack(production):
    return production


@pytest.fixture
def celery(stack):
    with Celery(broker=stack.redis.url, set_as_current=False) as app:
        yield app


@contextmanager
def stop_temporarily(server, how=None):
    server.stop(how)
    try:
        yield
    finally:
        server.start()


def kill_children(process):
    for pid in list_children(process.pid):
        os.kill(pid, signal.SIGKILL)


def test_a_burst_gets_one_reply_that_covers_it(stack, model, gate):
    model.add_script(
        "my parcel", gate("Which order?"), lambda model_input: f"I read {len(model_input.user_texts)} texts."
    )
    ticket = stack.send_message("Where is my parcel?")
    gate.wait_until_reached()
    for text in ("It is the earbuds", "Please hurry"):
        stack.send_message(text, ticket=ticket)
    gate.open()
    assert "Which order?" not in stack.list_replies(ticket)
    assert len(stack.list_replies(ticket)) == 1
    _first, second = model.requests_with("my parcel")
    assert all(text in str(second.user_texts) for text in ("my parcel", "earbuds", "hurry"))


def test_write_decided_before_a_withdrawal_is_not_made(stack, model, gate):
    model.add_script(
        "cancel ORD-1004", gate(call_tool("cancel_order", order_id="ORD-1004")), "It stays as it is."
    )
    ticket = stack.send_message("Please cancel ORD-1004", "C002")
    gate.wait_until_reached()
    stack.send_message("Wait, don't cancel", "C002", ticket)
    gate.open()
    assert stack.list_replies(ticket) == ["It stays as it is."]
    assert stack.run_sql("SELECT * FROM shop_changes WHERE order_id = 'ORD-1004'") == []


def test_write_queued_before_a_withdrawal_is_not_made(stack, model):
    model.add_script("cancel ORD-1008", call_tool("cancel_order", order_id="ORD-1008"), "It stays as it is.")
    stack.processes["writes"].send_signal(signal.SIGSTOP)
    try:
        ticket = stack.send_message("Please cancel ORD-1008", "C004")
        wait_until(lambda: stack.get_ticket(ticket)["tool_calls"])
        stack.send_message("Wait, don't cancel", "C004", ticket)
    finally:
        stack.processes["writes"].send_signal(signal.SIGCONT)
    assert stack.list_replies(ticket) == ["It stays as it is."]
    assert stack.run_sql("SELECT * FROM shop_changes WHERE order_id = 'ORD-1008'") == []


def test_slow_calls_renew_their_lease_and_hold_no_connection(stack, model, gate, celery):
    model.add_script("slowly", gate("At last."))
    tickets = [stack.send_message("Answer slowly") for _ in range(30)]
    gate.wait_until_reached(30)  # with 8 database connections
    for (row_id,) in stack.run_sql("SELECT id FROM tickets") * 2:
        celery.send_task("step", (row_id,), queue="steps")
    time.sleep(LEASE_S * 1.5)
    gate.open()
    assert [stack.list_replies(ticket) for ticket in tickets] == [["At last."]] * 30
    assert len(gate.arrivals) == 30


def test_a_killed_tool_is_finished_before_the_model_is_asked_again(stack, model, endpoints, gate):
    endpoints.routes["/news"] = gate({"note": "leave at door\x00", "nested": [{"\x00key": "\ud800"}]})
    model.add_script("any news", call_tool("list_orders"), call_tool("carrier_news"), "It is at the door.")
    ticket = stack.send_message("Is there any news?")
    gate.wait_until_reached()
    kill_children(stack.processes["custom"])
    gate.open()
    assert stack.list_replies(ticket) == ["It is at the door."]
    requests = model.requests_with("any news")
    assert [len(model_input.results) for model_input in requests] == [0, 1, 2]
    assert requests[-1].get_result("carrier_news") == {"note": "leave at door", "nested": [{"key": ""}]}


def test_a_worker_killed_just_after_the_shop_accepts_makes_one_refund(stack, model, endpoints, gate):
    endpoints.routes |= {"/refund": gate({"refunded": True}), "/refunds": lambda _: {"refunded": True}}
    model.add_script("refund ORD-1002", call_tool("refund", order_id="ORD-1002"), "Thank you for waiting.")
    ticket = stack.send_message("Please refund ORD-1002, it is broken")
    gate.wait_until_reached()
    kill_children(stack.processes["custom"])
    assert [action["status"] for action in stack.wait_for_ticket(ticket)["actions"]] == ["done"]
    assert endpoints.requests["/refund"] == 1


def test_intake_goes_on_while_redis_is_down_and_workers_return_after_it(stack):
    with stop_temporarily(stack.redis, signal.SIGKILL):
        tickets = [stack.send_message("Hello") for _ in range(5)]
    assert [len(stack.list_replies(ticket)) for ticket in tickets] == [1] * 5


def test_intake_goes_on_while_redis_is_full(stack):
    stack.redis.client.config_set("maxmemory", 1)
    try:
        ticket = stack.send_message("Hello")
        time.sleep(0.3)
    finally:
        stack.redis.client.config_set("maxmemory", 0)
    assert len(stack.list_replies(ticket)) == 1


def test_unknown_task_messages_are_ignored(stack, celery):
    celery.send_task("from_a_newer_version", (1,), queue="steps")
    celery.send_task("step", (2**40,), queue="steps")
    assert len(stack.list_replies(stack.send_message("Hello"))) == 1


@pytest.mark.parametrize("text", ["", " \n", "a\x00b", "\ud83d alone", "👩‍👩‍👧 '; DROP TABLE tickets; --"])
def test_odd_text_is_stored_and_answered(stack, text):
    body = {"ticket_id": text.encode(errors="replace").hex() or "empty", "message_id": "1", "text": text}
    response = stack.http.post(
        "/v1/messages", content=json.dumps(body), headers={"content-type": "application/json"}
    )
    assert response.status_code == 202
    assert len(stack.list_replies(body["ticket_id"])) == 1


def test_a_worker_that_takes_no_work_is_unhealthy_and_then_exits(stack, celery):
    worker = stack.replace("reads", DESKHAND_WORKERS__STUCK_S="3")
    (name,) = stack.run_sql("SELECT name FROM workers WHERE name LIKE :name", name=f"reads-{worker.pid}@%")[0]
    wait_until(lambda: celery.control.cancel_consumer("tools.read", destination=[name], reply=True))
    for _ in range(3):  # a read that was already waiting still takes one
        celery.send_task("tool", (2**40,), queue="tools.read")
    wait_until(lambda: stack.run_sql("SELECT 1 FROM workers WHERE is_stalled AND name = :name", name=name))
    assert worker.wait(60) == 1
    stack.replace("reads")


def test_a_ticket_that_keeps_killing_its_worker_goes_to_a_person(stack, model):
    model.add_script("poison", lambda _seen: stack.processes["steps"].kill() or "Too late.")
    ticket = stack.send_message("This is poison")
    for _ in range(2):
        stack.processes["steps"].wait(60)
        stack.replace("steps", DESKHAND_LIMITS__ATTEMPTS="2")
    assert stack.wait_for_ticket(ticket)["hand_off_reason"] == "too_many_attempts"
    assert len(stack.list_replies(ticket)) == 1


def test_sigterm_finishes_the_current_call(stack, model, gate):
    model.add_script("deploy", gate("Still here."))
    ticket = stack.send_message("During a deploy")
    gate.wait_until_reached()
    worker = stack.processes["steps"]
    worker.terminate()
    time.sleep(LEASE_S * 1.5)
    gate.open()
    assert worker.wait(60) == 0
    stack.replace("steps", DESKHAND_WORKERS__LEASE_S="60")  # the next test's outage must fit in the lease
    assert stack.list_replies(ticket) == ["Still here."]
    assert len(gate.arrivals) == 1


def test_an_answer_that_comes_while_postgres_is_down_is_kept_and_intake_says_503(stack, model, gate):
    model.add_script("blackout", gate("Paid for once."))
    ticket = stack.send_message("In a blackout")
    gate.wait_until_reached()
    body = {"ticket_id": "refused", "message_id": "1", "text": "Hello"}
    with stop_temporarily(stack.postgres, signal.SIGQUIT):
        gate.open()
        response = stack.http.post("/v1/messages", json=body)
        assert (response.status_code, response.headers["retry-after"]) == (503, "5")
        time.sleep(0.5)
    assert stack.http.post("/v1/messages", json=body).status_code == 202
    assert (stack.list_replies(ticket), len(stack.list_replies("refused"))) == (["Paid for once."], 1)
    assert len(gate.arrivals) == 1


def test_no_key_and_no_customers_words_are_logged(stack):
    assert (
        stack.http.get("/v1/tickets/x", headers={"Authorization": "Bearer mistyped-key"}).status_code == 401
    )
    stack.run_ticket("My private words")
    assert [
        word for word in (API_KEY, model_server.KEY, "mistyped-key", "private words") if word in stack.log
    ] == []


def test_draft_survives_a_worker_killed_during_a_slow_verdict(stack, model, gate, monkeypatch):
    model.add_script("held draft", "Written once.")
    monkeypatch.setattr(model, "verifier", gate(report_verdict()))
    ticket = stack.send_message("This is a held draft")
    gate.wait_until_reached()
    assert stack.get_ticket(ticket)["replies"] == []
    stack.replace("steps")
    gate.open()
    assert (stack.list_replies(ticket), len(model.requests_with("held draft"))) == (["Written once."], 1)


@pytest.mark.parametrize("response", [build_failure(400), ModelTurn("Looks fine.")])
def test_failed_verifier_sends_no_draft(stack, model, monkeypatch, response):
    monkeypatch.setattr(model, "verifier", lambda _: response)
    ticket = stack.run_ticket("Hello there")
    assert (ticket["status"], [reply["author"] for reply in ticket["replies"]]) == (
        "handed_off",
        ["playbook"],
    )
