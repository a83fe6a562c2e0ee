"""Groups deferred model calls into batches, and stores their results on the rows."""

from collections.abc import Collection, Sequence
from dataclasses import dataclass
from datetime import datetime
from secrets import token_hex
from typing import Any

from sqlalchemy import ColumnElement, Text, bindparam, case, func, insert, select, update

from models.backlog.states import QUEUED, READY, SENT, filter_by_state
from models.db.engine import AnyRow, Transaction
from models.queue import leases, names
from models.tables.backlog import backlog_rows as rows
from models.tables.backlog import batches
from models.tables.base import utcnow

# The API takes 256 MB. The shared prompt, added on sending, takes about 10 KB a request.
MAX_CONVERSATION_CHARACTERS = 30_000_000
_NEXT = select(rows.c.id).where(filter_by_state(QUEUED)).order_by(rows.c.number).limit(bindparam("size"))
_QUEUED = select(func.count()).select_from(_NEXT.subquery())
_CANDIDATES = _NEXT.add_columns(
    rows.c.call, rows.c.reserved_nano_usd, func.length(rows.c.request).label("length")
).with_for_update(skip_locked=True)


def _set_if_awaited(column: ColumnElement[Any], value: object) -> ColumnElement[Any]:
    """Set `column` only on rows that still wait for the batch. Other rows are only charged for the result."""
    return case((rows.c.state == SENT, value), else_=column)


_STORE_RESULT = (
    update(rows)
    .where(rows.c.id == bindparam("row_id"), rows.c.batch_id == bindparam("batch"))
    .values(
        batch_id=None,
        request=None,
        cost_nano_usd=rows.c.cost_nano_usd + bindparam("cost"),
        saved_nano_usd=rows.c.saved_nano_usd + bindparam("saved"),
        state=_set_if_awaited(rows.c.state, READY),
        answer=_set_if_awaited(rows.c.answer, bindparam("message", type_=Text)),
        batch_tries=_set_if_awaited(rows.c.batch_tries, rows.c.batch_tries + bindparam("tries")),
        reserved_nano_usd=_set_if_awaited(
            rows.c.reserved_nano_usd, rows.c.reserved_nano_usd * bindparam("owed")
        ),
    )
)


@dataclass(frozen=True, slots=True)
class RowResult:
    """Without a `message`, the call must still be made, and has used `tries` of its batch attempts."""

    row_id: int
    message: str | None = None
    tries: int = 0
    cost_nano_usd: int = 0
    saved_nano_usd: int = 0


def count_queued_rows(tx: Transaction, run_id: int, up_to: int) -> int:
    return int(tx.execute(_QUEUED, {"of_run": run_id, "size": up_to}).scalar_one())


def get_last_batch_time(tx: Transaction, run_id: int) -> datetime | None:
    latest = select(batches.c.created_at).where(batches.c.run_id == run_id).order_by(batches.c.id.desc())
    return tx.execute(latest.limit(1)).scalar()


def create_batch(tx: Transaction, run_id: int, size: int, budget: int) -> None:
    """Create one batch, for one provider, of up to `size` queued calls within `budget` nano-USD."""
    chosen, provider, capacity = [], None, MAX_CONVERSATION_CHARACTERS
    for row in tx.execute(_CANDIDATES, {"of_run": run_id, "size": size}).all():
        if capacity > 0 and row.reserved_nano_usd // 2 <= budget and provider in (None, row.call["provider"]):
            provider, capacity, budget = (
                row.call["provider"],
                capacity - row.length,
                budget - row.reserved_nano_usd // 2,
            )
            chosen.append(row.id)
    if not chosen:
        return
    values = {"run_id": run_id, "queue": names.BACKLOG_STEPS, "provider": provider, "token": token_hex(8)}
    added = insert(batches).returning(batches.c.id, batches.c.queue)
    batch = tx.execute(added, values | {"size": len(chosen)} | leases.get_due_now_values()).one()
    tx.execute(update(rows).where(rows.c.id.in_(chosen)).values(state=SENT, batch_id=batch.id))
    tx.task_messages.append(leases.create_task_message(batches, batch))


def list_batch_requests(tx: Transaction, batch_id: int) -> list[AnyRow]:
    query = select(rows.c.id, rows.c.call, rows.c.request).where(rows.c.batch_id == batch_id)
    return [row for row in tx.execute(query) if row.request]


def get_uncollected_rows(tx: Transaction, batch_id: int) -> dict[int, AnyRow]:
    query = select(rows.c.id, rows.c.ticket_id, rows.c.call).where(rows.c.batch_id == batch_id)
    return {row.id: row for row in tx.execute(query)}


def store_results(tx: Transaction, batch_id: int, results: Sequence[RowResult]) -> None:
    values = [
        {
            "row_id": each.row_id,
            "batch": batch_id,
            "cost": each.cost_nano_usd,
            "saved": each.saved_nano_usd,
            "message": each.message,
            "tries": each.tries,
            "owed": int(each.message is None),
        }
        for each in results
    ]
    if values:
        tx.execute(_STORE_RESULT, values)


def get_known_batch_ids(tx: Transaction, external_ids: Collection[str]) -> set[str]:
    return set(
        tx.execute(select(batches.c.external_id).where(batches.c.external_id.in_(external_ids))).scalars()
    )


def schedule_immediate_poll(tx: Transaction, run_id: int) -> None:
    """Make each of the run's batches due now, unless a worker holds it."""
    resting = (batches.c.run_id == run_id, batches.c.ready_at > utcnow(), batches.c.attempts == 0)
    tx.execute(update(batches).where(*resting).values(leases.get_due_values(utcnow())))
