"""Reads the arguments and results of a ticket's earlier tool calls."""

from sqlalchemy import select

from agent.json_utils import Json
from models.db.engine import Transaction
from models.tables.tickets import tool_calls


def get_latest_values(tx: Transaction, ticket_id: int, tool: str) -> Json:
    """Return the arguments and result of the last successful call of `tool`. Result keys take precedence."""
    calls = select(tool_calls.c.arguments, tool_calls.c.result).where(
        tool_calls.c.ticket_id == ticket_id, tool_calls.c.name == tool, tool_calls.c.status == "ok"
    )
    call = tx.execute(calls.order_by(tool_calls.c.id.desc()).limit(1)).first()
    return dict(call.arguments | call.result) if call else {}
