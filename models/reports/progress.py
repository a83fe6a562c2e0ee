"""The progress of a ticket that a customer may see: no arguments, results or notes."""

from dataclasses import dataclass

from sqlalchemy import bindparam, exists, func, select

from agent.json_utils import Json
from models.db.engine import Transaction
from models.tables.outbox import pauses
from models.tables.tickets import events, tickets, tool_calls

_TICKET = bindparam("ticket_id", type_=tickets.c.id.type)
_IS_REPLY = (events.c.ticket_id == _TICKET) & (events.c.kind == "reply_ready")
_STATUS = select(
    tickets.c.status,
    tickets.c.open_calls,
    select(func.coalesce(func.max(events.c.id), 0)).where(_IS_REPLY).scalar_subquery().label("last_reply"),
    exists(select(pauses)).label("is_paused"),
).where(tickets.c.id == _TICKET)
_REPLIES = select(events).where(_IS_REPLY, events.c.id > bindparam("after")).order_by(events.c.id)
_RUNNING = select(tool_calls.c.name).where(
    tool_calls.c.ticket_id == _TICKET, tool_calls.c.status == "pending"
)


@dataclass(frozen=True, slots=True)
class TicketProgress:
    status: str
    tools: list[str]
    replies: dict[int, Json]


def get_progress(tx: Transaction, ticket_id: int, last_reply: int) -> TicketProgress | None:
    """Return the status and the replies after `last_reply`, or None if the ticket is gone.

    One query if unchanged.
    """
    key = {"ticket_id": ticket_id}
    if (ticket := tx.execute(_STATUS, key).first()) is None:
        return None
    tools = sorted(set(tx.execute(_RUNNING, key).scalars())) if ticket.open_calls else []
    if ticket.last_reply <= last_reply:
        return TicketProgress(ticket.status, tools, {})
    if ticket.is_paused:  # the stream is a way to the customer like any other
        return TicketProgress("working", tools, {})
    replies = {
        row.id: {"text": row.data["text"], "author": row.data["author"], "at": row.created_at.isoformat()}
        for row in tx.execute(_REPLIES, key | {"after": last_reply})
    }
    return TicketProgress(ticket.status, tools, replies)
