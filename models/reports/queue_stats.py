"""Current queue depths, and counts of open tickets."""

from datetime import datetime
from typing import NamedTuple

from sqlalchemy import func, select, text

from models.db.engine import AnyRow, Transaction
from models.queue import names
from models.tables import metadata
from models.tables.base import utcnow
from models.tables.tickets import tickets
from models.tickets.repository import TRIAL

# Written out, since a planner matches a partial index only against literals.
UNANSWERED = text("tickets.status <> 'answered'")
OPEN = ("queued", "working", "awaiting_approval")


class QueueStats(NamedTuple):
    depth: int
    oldest: datetime


def get_queue_stats(tx: Transaction) -> dict[str, QueueStats]:
    """Return the due, unclaimed work by queue. It is read from SQL, because the broker may lose messages."""
    found: dict[str, QueueStats] = {}
    for table in metadata.tables.values():
        if "resend_at" in table.c:
            due = select(table.c.queue, func.count(), func.min(table.c.ready_at)).where(
                table.c.resend_at.is_not(None), table.c.ready_at <= utcnow()
            )
            for name, depth, oldest in tx.execute(due.group_by(table.c.queue)):
                other = found.get(name, QueueStats(0, oldest))
                found[name] = QueueStats(other.depth + depth, min(other.oldest, oldest))
    return found


def count_open_tickets(tx: Transaction) -> dict[str, int]:
    counts = select(tickets.c.status, func.count()).where(UNANSWERED, tickets.c.status.in_(OPEN))
    return dict.fromkeys(OPEN, 0) | dict(tx.execute(counts.group_by(tickets.c.status)).all())


def get_oldest_open_ticket(tx: Transaction) -> AnyRow | None:
    """Return the open live ticket with the oldest update, or None."""
    waiting = select(tickets).where(
        UNANSWERED,
        tickets.c.status.in_(OPEN),
        tickets.c.queue == names.STEPS,
        tickets.c.source != TRIAL,
    )
    return tx.execute(waiting.order_by(tickets.c.updated_at).limit(1)).first()
