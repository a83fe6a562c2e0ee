"""The shop's own tools, on real workers."""

import subprocess
import sys

import httpx2
import pytest

from tests.support.scripts import ModelTurn, call_tool
from tests.support.servers import find_free_port, wait_until
from tests.support.stack import ROOT, is_running

MCP_SHOP = ROOT / "tests/support/mcp_shop.py"
TOOLS = '''
import ctypes
from datetime import date

def gift_wrap(order_id: str, by: date, customer_email: str) -> dict:
    """Have an order wrapped."""
    return {"error": "No paper on Sundays."} if by.weekday() == 6 else {"for": customer_email, "by": by}

async def opening_hours(branch: int):
    """When a branch is open."""
    return [f"branch {branch + 1}", 1 / branch]

def stuck():
    """Blocks in C code, where no signal handler runs."""
    ctypes.CDLL(None).sigblock(-1)
    ctypes.CDLL(None).sleep(100)
'''
CONFIG = """
[routing]
pin = "sonnet"
prefetch = false
[tools.timeout_s]
stuck = 1
points = 8
server_get_pid = 60
[tools.python]
gift_wrap.file = "tasks.py"
opening_hours = {{ file = "tasks.py", read_only = true }}
stuck = {{ file = "tasks.py", read_only = true }}
[tools.mcp.over_http]
url = "http://127.0.0.1:{port}/mcp"
tools.points.read_only = true
[tools.mcp.over_stdio]
command = ["{python}", "{script}"]
tools.send_coupon = {{}}
tools."server.get_pid".read_only = true
"""


@pytest.fixture(scope="module")
def mcp_server():
    port = find_free_port()
    with subprocess.Popen([sys.executable, MCP_SHOP, str(port)], stderr=subprocess.DEVNULL) as process:
        wait_until(lambda: httpx2.get(f"http://127.0.0.1:{port}/"), ignoring=httpx2.TransportError)
        process.port = port
        yield process
        process.kill()


@pytest.fixture(scope="module")
def stack(new_stack, model, mcp_server):
    config = CONFIG.format(port=mcp_server.port, python=sys.executable, script=MCP_SHOP)
    with new_stack("embedded", model.env(), config) as stack:
        (stack.directory / "tasks.py").write_text(TOOLS)
        yield stack.start_roles("custom")


def list_results(ticket):
    return [each["result"] for each in ticket["tool_calls"]]


def approve_action(stack, ticket):
    stack.http.post(f"/v1/actions/{ticket['actions'][0]['id']}/approve").raise_for_status()
    return stack.wait_for_ticket(ticket["ticket_id"])


def test_arguments_are_checked_and_the_customer_comes_from_the_ticket(stack, model):
    calls = [
        ("points", {"months": "3"}),
        ("points", {"months": 3, "customer_id": "C002"}),
        ("points", {"months": 3, "kind": "stolen"}),
        ("opening_hours", {"branch": "1"}),
        ("opening_hours", {"branch": 0}),
        ("drop_everything", {}),
    ]
    model.add_script("my points", ModelTurn(calls=calls), "Here you are.")
    found = list_results(stack.run_ticket("Show my points"))
    assert [each.get("error", each) for each in found] == [
        {"for": "C001", "earned": 300},
        "bad_arguments",
        "bad_arguments",
        {"result": ["branch 2", 1.0]},
        "tool_failed",
        "unknown_tool",
    ]
    offered = {tool["name"]: tool["input_schema"] for tool in model.seen[-1].body["tools"]}
    assert list(offered["points"]["properties"]) == ["months", "kind"]
    assert list(offered["gift_wrap"]["properties"]) == ["order_id", "by"]


def test_a_tool_writes_unless_declared_read_only_so_it_waits_for_approval(stack, model):
    model.add_script("a coupon", call_tool("send_coupon", percent=10), "Staff will look at it.", "Thank you.")
    ticket = stack.run_ticket("Please send me a coupon")
    assert ticket["status"] == "awaiting_approval"
    assert not (stack.directory / "coupons.txt").exists()
    assert approve_action(stack, ticket)["actions"][0]["status"] == "done"
    assert (stack.directory / "coupons.txt").read_text() == "C001 10\n"


def test_a_write_that_fails_after_acting_is_not_repeated(stack, model):
    model.add_script("unlucky", call_tool("send_coupon", percent=13), "Staff will look at it.")
    ticket = approve_action(stack, stack.run_ticket("One unlucky discount, please"))
    assert (ticket["status"], ticket["actions"][0]["status"]) == ("handed_off", "unknown")
    assert (stack.directory / "coupons.txt").read_text().count("13") == 1


def test_an_order_must_be_the_customers_and_a_tool_can_refuse(stack, model):
    model.add_script(
        "wrap theirs", call_tool("gift_wrap", order_id="ORD-1001", by="2027-03-01"), "I cannot find it."
    )
    assert list_results(stack.run_ticket("wrap theirs", "C002"))[0]["error"] == "order_not_found"
    model.add_script(
        "wrap mine", call_tool("gift_wrap", order_id="ORD-1001", by="2027-03-07"), "Staff will look at it."
    )
    ticket = approve_action(stack, stack.run_ticket("wrap mine"))
    assert ticket["actions"][0]["status"] == "failed"
    assert list_results(ticket)[-1]["message"] == "No paper on Sundays."


def test_mcp_tool_with_a_dot_in_its_name_is_offered_with_an_underscore(stack, model):
    model.add_script("which process", call_tool("server_get_pid"), "Here you are.")
    [result] = list_results(stack.run_ticket("Tell me which process"))
    assert is_running(result["pid"])


def test_code_that_ignores_its_deadline_is_killed(stack, model):
    model.add_script("gets stuck", call_tool("stuck"), "Sorry, that did not work.")
    assert list_results(stack.run_ticket("This gets stuck"))[0]["error"] == "timeout"


def test_deskhand_starts_while_an_mcp_server_is_down_and_doctor_says_so(stack, mcp_server):
    mcp_server.kill()
    report = stack.run_command("doctor", check=False).stdout
    assert "tools; state is in" in report
    assert "MCP server over_http does not list its tools" in report
