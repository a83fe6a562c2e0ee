"""Tickets in memory, for testing what the agent decides."""

from datetime import UTC, datetime

from agent.state import Run, Sender, TicketState
from agent.transcript import PLAYBOOK, Entry, ToolCall, ToolResult

NOW = datetime(2026, 3, 18, 3, tzinfo=UTC)  # a Wednesday
ADDRESS = "서울특별시 마포구 예시로 12 101동 202호"


def build_order(order_id, status, *items, **facts):
    lines = [
        {"product_id": product, "name": name, "quantity": quantity, "unit_price": f"{price} KRW"}
        for product, name, quantity, price in items
    ]
    return {"order_id": order_id, "status": status, "items": lines, "shipping_address": ADDRESS, **facts}


def create_state(*messages):
    state = TicketState(Sender("C001", None, "verified"), Run(), NOW)
    for message in messages:
        append_message(state, message)
    return state


def append_message(state, message):
    """The customer writes, which starts a run."""
    state.run = Run(number=state.run.number + 1, epoch=state.run.epoch + 1, open=True, tier="sonnet")
    state.append_entry(Entry("customer", message, at=NOW))


def append_calls(state, tool, content, /, **arguments):
    result = ToolResult(content, is_error="error" in content)
    state.append_entry(
        Entry("agent", calls=(ToolCall(state.create_call_id(0), tool, arguments, result),), author=PLAYBOOK)
    )
    return state
