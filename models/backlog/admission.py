"""Admits a bounded number of backlog rows to the workers, and retires the finished ones."""

from collections.abc import Sequence
from dataclasses import replace
from datetime import UTC, datetime

from sqlalchemy import bindparam, case, func, or_, select, update

from agent.json_utils import Json
from models.backlog import rows as backlog_rows
from models.backlog import runs
from models.backlog.states import (
    ACTIVE,
    DEFERRED,
    DONE,
    NO_CALL,
    QUEUED,
    READY,
    SENT,
    SKIPPED,
    WAITING,
    filter_by_state,
)
from models.db.engine import AnyRow, Transaction
from models.queue import leases, names
from models.tables.backlog import backlog_rows as rows
from models.tables.base import UtcDateTime, utcnow
from models.tables.tickets import tickets
from models.tickets.intake import CustomerMismatchError, IncomingMessage, store_first_messages, store_message
from models.tickets.repository import BUSY

_ROW_TICKET = tickets.c.id == rows.c.ticket_id
# Subqueries, not a join: statistics go stale within a run, and a join may then scan every ticket.
_ACTIVE = select(
    rows.c.id,
    rows.c.ticket_id,
    select(tickets.c.status).where(_ROW_TICKET).scalar_subquery().label("status"),
).where(filter_by_state(ACTIVE))
_RETIRE = (
    update(rows)
    .where(rows.c.id.in_(bindparam("ids", expanding=True)))
    .values(
        state=DONE,
        outcome=select(tickets.c.status).where(_ROW_TICKET).scalar_subquery(),
        cost_nano_usd=select(tickets.c.cost_nano_usd).where(_ROW_TICKET).scalar_subquery(),
        **NO_CALL,
    )
)
_TICKETS = update(tickets).where(tickets.c.id.in_(bindparam("ids", expanding=True)))
_ENQUEUE = _TICKETS.where(
    tickets.c.ready_at.is_(None), tickets.c.open_calls == 0, tickets.c.status.in_(BUSY)
).returning(tickets.c.id, tickets.c.queue)
_ROWS = update(rows).where(rows.c.id.in_(bindparam("ids", expanding=True)))
_STILL_BUSY = select(tickets.c.id).where(
    tickets.c.id.in_(bindparam("ids", expanding=True)), tickets.c.status.in_(BUSY)
)
_NEXT = (
    select(rows.c.id, rows.c.content)
    .where(filter_by_state(WAITING))
    .order_by(rows.c.number)
    .limit(bindparam("room"))
)
_READY = (
    select(rows.c.id, rows.c.ticket_id, rows.c.reserved_nano_usd)
    .where(
        filter_by_state(READY),
        or_(rows.c.not_before.is_(None), rows.c.not_before <= bindparam("now", type_=UtcDateTime)),
        rows.c.reserved_nano_usd <= bindparam("budget"),
    )
    .order_by(rows.c.number)
    .limit(bindparam("room"))
)
_RESERVED_COST = case(
    {ACTIVE: rows.c.reserved_nano_usd, SENT: rows.c.reserved_nano_usd // 2}, value=rows.c.state, else_=0
)
_COMMITTED = select(func.sum(rows.c.cost_nano_usd + _RESERVED_COST)).where(
    filter_by_state(ACTIVE, *DEFERRED, DONE)
)
UNLIMITED = 2**62
_MAX_TIME = datetime(9000, 1, 1, tzinfo=UTC)


def get_remaining_budget(tx: Transaction, run: AnyRow) -> int:
    """Return the run's cap, less its spending and reservations, in nano-USD."""
    if run.max_cost_nano_usd is None:
        return UNLIMITED
    return max(0, int(run.max_cost_nano_usd - (tx.execute(_COMMITTED, {"of_run": run.id}).scalar() or 0)))


def retire_rows(tx: Transaction, run: AnyRow) -> tuple[int, int]:
    """Mark the rows whose tickets have finished as done. Return their count, and the count still active."""
    active = tx.execute(_ACTIVE, {"of_run": run.id}).all()
    if finished := [row for row in active if row.status not in BUSY]:
        # An approval, or a further message, is live work.
        tx.execute(_TICKETS, {"ids": [row.ticket_id for row in finished], "queue": names.STEPS})
        tx.execute(_RETIRE, {"ids": [row.id for row in finished]})
    return len(finished), len(active) - len(finished)


def release_rows(tx: Transaction, run: AnyRow, capacity: int, budget: int) -> list[AnyRow]:
    """Enqueue the tickets whose deferral has ended, within `capacity` and `budget`. Return their rows."""
    chosen = []
    now = _MAX_TIME if run.live_since else utcnow()
    for row in tx.execute(_READY, {"of_run": run.id, "now": now, "budget": budget, "room": capacity}).all():
        if row.reserved_nano_usd <= budget:
            budget -= row.reserved_nano_usd
            chosen.append(row)
    if not chosen:
        return []
    ids = {"ids": [row.ticket_id for row in chosen]}
    woken = tx.execute(_ENQUEUE, ids | leases.get_due_now_values()).all()
    tx.task_messages += [leases.create_task_message(tickets, ticket) for ticket in woken]
    if len(woken) < len(chosen):
        # A ticket that something else has enqueued may be about to become idle: it is left for the next pass.
        awake = set(tx.execute(_STILL_BUSY, ids).scalars()) - {ticket.id for ticket in woken}
        chosen = [row for row in chosen if row.ticket_id not in awake]
    tx.execute(_ROWS, {"ids": [row.id for row in chosen], "state": ACTIVE})
    return chosen


def admit_rows(tx: Transaction, run: AnyRow, capacity: int) -> list[str]:
    """Create tickets for the next `capacity` rows. Return each row's new state."""
    waiting = tx.execute(_NEXT, {"of_run": run.id, "room": capacity}).all()
    if not waiting:
        return []
    source = runs.get_ticket_source(run)
    threads = [
        [
            replace(each, source=source, queue=names.BACKLOG_STEPS)
            for each in backlog_rows.decode_messages(row)
        ]
        for row in waiting
    ]
    changes: list[Json] = []
    for row, thread, stored in zip(
        waiting, threads, store_first_messages(tx, [thread[0] for thread in threads]), strict=True
    ):
        admitted = _store_remaining_messages(
            tx, thread[1:] if stored else thread, stored.ticket_id if stored else None
        )
        changes.append({"row_id": row.id, "content": None, "note": None} | admitted)
    tx.execute(backlog_rows.UPDATE, changes)
    return [change["state"] for change in changes]


def _store_remaining_messages(tx: Transaction, thread: Sequence[IncomingMessage], opened: int | None) -> Json:
    try:
        stored = [store_message(tx, message) for message in thread]
    except CustomerMismatchError:
        stored = []
    if opened or any(each.is_new for each in stored):
        return {"state": ACTIVE, "ticket_id": opened or stored[0].ticket_id}
    note = "Deskhand already has these messages" if stored else "the ticket belongs to another customer"
    return {"state": SKIPPED, "ticket_id": None, "note": note}


def switch_rows_to_live(tx: Transaction, run_id: int, *, for_batches_too: bool) -> None:
    """Make the rows queued for a batch ready to run live, and those already sent if `for_batches_too`."""
    states = (QUEUED, SENT) if for_batches_too else (QUEUED,)
    some = select(rows.c.id).where(filter_by_state(*states)).limit(2000).with_for_update(skip_locked=True)
    tx.execute(update(rows).where(rows.c.id.in_(some)).values(state=READY, request=None), {"of_run": run_id})


def get_cheapest_call_cost(tx: Transaction, run_id: int) -> int:
    price = case((rows.c.state == QUEUED, rows.c.reserved_nano_usd // 2), else_=rows.c.reserved_nano_usd)
    return int(
        tx.execute(select(func.min(price)).where(filter_by_state(QUEUED, READY)), {"of_run": run_id}).scalar()
        or 0
    )


def suspend_tickets(tx: Transaction, run_id: int) -> None:
    """Mark a cancelled run's unfinished tickets as `ignored`. A new message still enqueues one."""
    held = tickets.c.id.in_(select(rows.c.ticket_id).where(filter_by_state(*DEFERRED)))
    shelved = update(tickets).where(held, tickets.c.status.in_(BUSY), tickets.c.ready_at.is_(None))
    tx.execute(shelved.values(status="ignored", queue=names.STEPS), {"of_run": run_id})


def resume_tickets(tx: Transaction, run_id: int) -> None:
    held = tickets.c.id.in_(select(rows.c.ticket_id).where(filter_by_state(*DEFERRED)))
    shelved = update(tickets).where(held, tickets.c.status == "ignored")
    tx.execute(shelved.values(status="working", queue=names.BACKLOG_STEPS), {"of_run": run_id})
