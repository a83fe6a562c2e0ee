"""The loop, through both SDKs and real workers, on both backends."""

import threading
import time

import httpx2
import pytest

from tests.support.http_server import HttpServer, Response
from tests.support.model_harness import list_writer_calls
from tests.support.scripts import ModelTurn, call_tool
from tests.support.servers import wait_until
from tests.support.stack import API_KEY

CONFIG = """
[routing]
pin = "{tier}"
prefetch = false
[tiers.deepseek]
params = {{ thinking = {{ type = "enabled" }} }}
[tools.timeout_s]
carrier_news = 2
check_product_inventory = 2
[tools.http.carrier_news]
description = "News from the carrier."
url = "{url}/hang"
read_only = true
[tools.http.meet]
description = "Answers only when two calls are in flight together."
url = "{url}/meet"
read_only = true
"""


@pytest.fixture(scope="module")
def endpoint():
    together, released = threading.Barrier(2), threading.Event()

    def handle(request):
        together.wait(4) if request.path == "/meet" else released.wait(120)
        return Response({"met": True})

    with HttpServer(handle) as server:
        yield server
        released.set()


@pytest.fixture(scope="module", params=["sonnet", "deepseek"])
def stack(request, new_stack, backend, model, endpoint):
    with new_stack(backend, model.env(), CONFIG.format(tier=request.param, url=endpoint.url)) as stack:
        stack.start_all()
        wait_until(lambda: stack.run_sql("SELECT 1 FROM workers WHERE role = 'custom'"))
        yield stack


@pytest.fixture(autouse=True)
def nothing_is_rejected(model):
    yield
    assert model.rejections == []


def list_statuses(ticket):
    return [(each["name"], each["status"]) for each in ticket["tool_calls"]]


def test_calls_of_one_turn_run_together_and_return_together(stack, model):
    calls = [("meet", {}), ("meet", {}), ("get_order_status", {"order_id": "ORD-1001"})]
    model.add_script("in parallel", ModelTurn(calls=calls), "Your order is on its way.")
    ticket = stack.run_ticket("Look things up in parallel")
    assert list_statuses(ticket) == [("meet", "ok"), ("meet", "ok"), ("get_order_status", "ok")]
    assert [len(model_input.results) for model_input in model.requests_with("in parallel")] == [0, 3]
    assert ticket["status"] == "answered"
    assert all(each["cost_usd"] > 0 and each["output_tokens"] == 100 for each in ticket["model_calls"])
    assert ticket["cost_usd"] == pytest.approx(sum(each["cost_usd"] for each in ticket["model_calls"]))


def test_a_chain_feeds_one_result_into_the_next_call(stack, model):
    def search_at_its_price(model_input):
        price = model_input.get_result("list_orders")["orders"][0]["total_paid"].split()[0]
        return call_tool("search_products", query="audio", max_price=price)

    def name_them(model_input):
        return ", ".join(
            sorted(each["product_id"] for each in model_input.get_result("search_products")["products"])
        )

    model.add_script("that price", call_tool("list_orders"), search_at_its_price, name_them)
    ticket = stack.run_ticket("What was my last order, and what else can I get at that price?")
    assert ticket["replies"][0]["text"].startswith("P100, P103\n")


def test_a_later_message_continues_the_conversation(stack, model):
    def from_memory(model_input):
        return f"It is {model_input.get_result('get_order_status')['tracking_number']}."

    model.add_script(
        "my earbuds", call_tool("get_order_status", order_id="ORD-1001"), "On their way.", from_memory
    )
    first = stack.run_ticket("Where are my earbuds?")
    second = stack.run_ticket("And the tracking number?", ticket=first["ticket_id"])
    assert [reply["text"].split("\n")[0] for reply in second["replies"]] == [
        "On their way.",
        "It is 680012345671.",
    ]
    assert len(second["tool_calls"]) == 1


def test_hanging_tool_times_out_while_other_tickets_proceed(stack, model):
    model.add_script(
        "any news",
        call_tool("carrier_news"),
        lambda model_input: f"Sorry: {model_input.get_result('carrier_news')['error']}.",
    )
    slow = stack.send_message("Is there any news?")
    wait_until(lambda: stack.get_ticket(slow)["tool_calls"])
    other = stack.run_ticket("Hello there")
    ticket = stack.wait_for_ticket(slow)
    assert list_statuses(ticket) == [("carrier_news", "timeout")]
    assert ticket["replies"][0]["text"].startswith("Sorry: timeout.")
    assert other["replies"][0]["at"] < ticket["replies"][0]["at"]


def test_the_step_cap_hands_off_and_tells_the_customer(stack, model):
    model.add_script("for ever", call_tool("list_orders"))
    ticket = stack.run_ticket("Go on for ever")
    assert (ticket["status"], ticket["hand_off_reason"]) == ("handed_off", "step_cap")
    assert len(list_writer_calls(ticket)) == 10
    assert "a person" in ticket["replies"][0]["text"]


def test_bad_arguments_go_back_to_the_model(stack, model):
    calls = [
        ("check_product_inventory", {"product_id": "P101", "quantity": "5"}),
        ("check_product_inventory", {"product_id": "P101", "quantity": "many"}),
        ("get_order_status", {"order_id": "ORD-1003", "customer_id": "C002"}),
        ("get_order_status", "{not json"),
        ("drop.tables", {}, "bad:id"),
    ]
    model.add_script("sloppy", ModelTurn(calls=calls), call_tool("list_orders"), "Sold out.")
    stack.run_ticket("Be sloppy")
    stock, *errors, _orders = [content for _name, content in model.requests_with("sloppy")[-1].results]
    assert (stock["quantity"], stock["available"], bool(stock["alternatives"])) == (5, False, True)
    assert [each["error"] for each in errors] == ["bad_arguments"] * 3 + ["unknown_tool"]


def test_built_in_tool_blocked_on_a_lock_times_out(stack, model):
    model.add_script("stuck", call_tool("check_product_inventory", product_id="P100"), "I could not check.")
    with stack.engine.begin() as connection:
        if stack.postgres:  # an SQLite reader never waits
            connection.exec_driver_sql("LOCK TABLE shop_products")
        ticket = stack.run_ticket("Get stuck")
    assert list_statuses(ticket) == [("check_product_inventory", "timeout" if stack.postgres else "ok")]


def test_flower_shows_tasks_behind_a_login_and_changes_nothing(stack, model):
    flower = httpx2.Client(base_url=f"http://127.0.0.1:{stack.flower_port}", auth=("deskhand", API_KEY))
    wait_until(lambda: flower.get("/api/tasks").is_success, ignoring=httpx2.TransportError)
    time.sleep(0.5)  # it serves pages a moment before it subscribes
    model.add_script("secret words", call_tool("get_customer_info"), "Hello.")
    ticket = stack.run_ticket("These are secret words")
    (row,) = stack.run_sql("SELECT id FROM tickets WHERE external_id = :id", id=ticket["ticket_id"])

    def shown():
        tasks = flower.get("/api/tasks").json().values()
        return sorted(task["name"] for task in tasks if task["kwargs"] == repr({"ticket": row.id}))

    wait_until(lambda: shown() == ["step", "step", "step", "tool.get_customer_info"])
    assert flower.get("/api/tasks", auth=None).status_code == 401
    assert flower.post("/api/task/send-task/step").status_code == 403
    assert "secret words" not in flower.get("/api/tasks").text + stack.log
