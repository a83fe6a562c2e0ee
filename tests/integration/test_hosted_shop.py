"""Real workers on a shop that has no conditional write and no idempotency key: a simulated Cafe24."""

import json
import re
import subprocess

import pytest

from tests.support.http_server import Response
from tests.support.shops.cafe24 import CODE, REDIRECT_URI, Cafe24Simulator
from tests.support.shops.fixtures import MUG, NEW_ADDRESS, SHIRT
from tests.support.shops.harness import build_items
from tests.support.shops.scripted import ask_for, list_outcomes, run_concurrent_writes, send_for
from tests.support.stack import DESKHAND


@pytest.fixture(scope="module")
def mall():
    with Cafe24Simulator() as mall:
        yield mall


def give_consent(stack):
    command = [*DESKHAND, "cafe24", "connect", "--redirect-uri", REDIRECT_URI]
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "text": True}
    with subprocess.Popen(command, cwd=stack.directory, env=stack.env, **pipes) as process:
        state = next(filter(None, (re.search(r"state=([\w-]+)", line) for line in process.stdout)))[1]
        assert "Connected" in process.communicate(f"{REDIRECT_URI}?code={CODE}&state={state}\n")[0]


@pytest.fixture(scope="module")
def stack(new_stack, model, mall):
    env = {f"DESKHAND_SHOP__CAFE24__{name.upper()}": str(value) for name, value in mall.config.items()}
    config = "policy.auto_approve_up_to = 50000"
    with new_stack("production", model.env() | env, config, sample=False) as stack:
        stack.model = model
        give_consent(stack)
        yield stack.start_roles()
    assert model.rejections == []


def test_concurrent_writes_on_one_order_are_serialised(stack, mall, monkeypatch):
    monkeypatch.setattr(mall, "write_takes_s", 0.5)
    purchase = mall.create_purchase("confirmed")
    other = NEW_ADDRESS | {"address2": "6층"}
    tickets = run_concurrent_writes(
        stack, purchase, ("change_shipping_address", NEW_ADDRESS), ("change_shipping_address", other)
    )
    assert sorted(list_outcomes(tickets)) == ["done", "failed"]
    assert mall.writes_to(purchase) == ["address_change"]


def test_a_write_whose_answer_is_lost_is_found_and_later_reads_show_it(stack, mall):
    purchase = mall.create_purchase("delivered")
    mall.faults.append("answer lost")
    ticket = ask_for(stack, purchase, "initiate_return", reason="defective")
    assert (list_outcomes([ticket]), mall.writes_to(purchase)) == (["done"], ["return"])
    assert ticket["tool_calls"][-1]["result"]["refund"] == "48000 KRW"
    assert "exchange_items" not in stack.model.seen[-1].tools
    later = stack.run_ticket(f"Where is order {purchase.id}?", purchase.buyer.id)
    shown = [each["result"] for each in later["tool_calls"] if "order" in each["name"]]
    assert shown
    assert all('"changes"' in json.dumps(result) for result in shown)


def test_unknown_outcome_locks_its_order_until_staff_resolve_it(stack, mall):
    purchase, mug = mall.create_purchase("delivered"), {"reason": "defective", "items": build_items((MUG, 1))}
    mall.faults.append("request lost")
    ticket = ask_for(stack, purchase, "initiate_return", **mug)
    assert (ticket["hand_off_reason"], list_outcomes([ticket])) == ("outcome_unknown", ["unknown"])
    held = ask_for(stack, purchase, "initiate_return", reason="defective", items=build_items((SHIRT, 2)))
    assert (held["status"], mall.writes_to(purchase)) == ("handed_off", [])
    (action,) = stack.http.get("/v1/actions", params={"status": "unknown"}).json()["actions"]
    assert "failed" in stack.run_command("actions", "settle", action["id"], "--not-done").stdout
    assert stack.http.post(f"/v1/actions/{action['id']}/settle", json={"happened": True}).status_code == 409
    assert list_outcomes([ask_for(stack, purchase, "initiate_return", **mug)]) == ["done"]


def test_throttled_write_waits_without_a_worker_and_is_made_once(stack, mall):
    purchase = mall.create_purchase("confirmed")
    mall.faults.append(Response({}, 429, {"x-cafe24-call-remain": "30"}))
    ticket = send_for(stack, purchase, "cancel_order")
    assert list_outcomes([stack.wait_for_ticket(ticket)]) == ["done"]
    assert (mall.faults, mall.writes_to(purchase), mall.paid_back[purchase.id]) == (
        [],
        ["cancellation"],
        48000,
    )


def test_cafe24_products_are_searched_locally_with_live_stock(stack, mall, model):
    stack.run_command("shop", "sync")
    mall.items[MUG.parent]["variants"][0]["quantity"] = 77
    found = stack.http.post("/v1/tools/search_products", json={"query": "mug"}).json()["products"]
    assert [(each["product_id"], each["stock"]) for each in found] == [(MUG.id, 77)]
