"""The transactional outbox. Deliveries are sent in order for each ticket and target.

Only the first pending delivery of a ticket and target is due, and finishing it enqueues the next. The
ticket's lock serialises adding and finishing them.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from uuid import uuid4

from sqlalchemy import bindparam, func, insert, select, update

from agent.json_utils import Json
from agent.state import Event
from config.settings import get_settings
from models.db.engine import AnyRow, Transaction
from models.queue import global_pause, leases, names
from models.queue.leases import Lease
from models.tables.base import utcnow
from models.tables.outbox import outbox
from models.tickets import repository as tickets

WEBHOOK = "webhook:"
STAFF = "staff"  # the author of a reply that a person wrote or released
# In the order of sending: the customer is told of a hand-off before staff have the ticket.
HELPDESK_EVENTS = (
    "reply_ready",
    "approval_needed",
    "approval_reminder",
    "action_done",
    "action_unknown",
    "handed_off",
    "left_to_staff",
)

# Erasing one of these would leave a write unannounced.
UNANNOUNCED_WRITE = outbox.c.kind.in_(("action_done", "action_unknown")) & outbox.c.status.in_(
    ("pending", "failed", "unknown")
)
_PENDING = (outbox.c.ticket_id == bindparam("ticket")) & (outbox.c.status == "pending")
_BUSY_TARGETS = select(outbox.c.target).where(_PENDING)
_ADD = insert(outbox).returning(*outbox.c["id", "queue", "ticket_id", "ready_at"])
_FIRST = select(outbox.c.id).where(_PENDING, outbox.c.target == bindparam("line")).order_by(outbox.c.id)
_ENQUEUE_NEXT = (
    update(outbox)
    .where(outbox.c.id == _FIRST.limit(1).scalar_subquery(), outbox.c.ready_at.is_(None))
    .returning(*outbox.c["id", "queue", "ticket_id"])
)
_OF_TICKET = select(outbox).where(outbox.c.ticket_id == bindparam("ticket")).order_by(outbox.c.id)


@dataclass(frozen=True, slots=True)
class Delivery:
    lease: Lease
    row: AnyRow
    ticket: AnyRow


def _list_targets(ticket: AnyRow, happened: Sequence[Event]) -> list[tuple[str, str, Json]]:
    settings, found = get_settings(), []
    if ticket.source in settings.helpdesks.connected:
        found = [
            (ticket.source, kind, each.data)
            for kind in HELPDESK_EVENTS
            for each in happened
            if each.kind == kind
        ]
    for name, endpoint in settings.webhooks.endpoints.items():
        found += [(WEBHOOK + name, each.kind, each.data) for each in happened if each.kind in endpoint.events]
    return found


def add_deliveries(tx: Transaction, ticket: AnyRow, happened: Sequence[Event]) -> None:
    if ticket.source == tickets.TRIAL or not (addressed := _list_targets(ticket, happened)):
        return
    busy, rows = set(tx.execute(_BUSY_TARGETS, {"ticket": ticket.id}).scalars()), []
    for target, kind, payload in addressed:
        due = {"ready_at": None, "resend_at": None} if target in busy else leases.get_due_now_values()
        busy.add(target)
        common = {"ticket_id": ticket.id, "key": f"msg_{uuid4().hex}", "queue": names.OUTBOX}
        rows.append({"target": target, "kind": kind, "payload": payload, "status": "pending"} | common | due)
    tx.task_messages += [
        leases.create_task_message(outbox, row) for row in tx.execute(_ADD, rows) if row.ready_at
    ]


def list_ticket_deliveries(tx: Transaction, ticket_id: int) -> Sequence[AnyRow]:
    return tx.execute(_OF_TICKET, {"ticket": ticket_id}).all()


def claim_delivery(tx: Transaction, delivery_id: int) -> Delivery | None:
    if not (claimed := leases.claim_row(tx, outbox, delivery_id)):
        return None
    lease, row = claimed
    return Delivery(lease, row, tx.execute(tickets.BY_ID, {"row_id": row.ticket_id}).one())


def finish_delivery(tx: Transaction, delivery: Delivery, status: str, detail: str | None = None) -> None:
    tickets.lock_ticket(tx, delivery.ticket.id)
    leases.release_lease(
        tx, delivery.lease, status=status, detail=detail, finished_at=utcnow(), **leases.IDLE
    )
    line = {"ticket": delivery.ticket.id, "line": delivery.row.target}
    tx.task_messages += [
        leases.create_task_message(outbox, row)
        for row in tx.execute(_ENQUEUE_NEXT, line | leases.get_due_now_values())
    ]


def requeue_delivery(tx: Transaction, row: AnyRow, payload: Json) -> None:
    """Make `row` pending again with `payload`. The caller must have locked the ticket."""
    is_busy = row.target in tx.execute(_BUSY_TARGETS, {"ticket": row.ticket_id}).scalars().all()
    again = {"status": "pending", "payload": payload, "failures": 0, "finished_at": None}
    tx.execute(
        update(outbox).where(outbox.c.id == row.id), again | ({} if is_busy else leases.get_due_now_values())
    )
    if not is_busy:
        tx.task_messages.append(leases.create_task_message(outbox, row))


def count_unsent(tx: Transaction, target: str | None = None) -> int:
    """Return how many (ticket, target) pairs have a delivery in progress, excluding paused ones."""
    moving = select(func.count()).where(outbox.c.resend_at < global_pause.UNTIL_RESUMED)
    return int(tx.execute(moving.where(outbox.c.target == target) if target else moving).scalar_one())
