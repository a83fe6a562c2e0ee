"""Tracks which helpdesk threads are due for a sync, and when each helpdesk was last pulled."""

import time
from collections.abc import Iterable, Mapping
from datetime import datetime, timedelta
from functools import cache

from sqlalchemy import Executable, bindparam, delete, select, update

from models.db.engine import AnyRow, Transaction, build_upsert
from models.providers.rate_limits import RateLimit
from models.queue import leases, names
from models.queue.leases import Lease
from models.tables.base import utcnow
from models.tables.helpdesks import pulls, threads
from models.tables.providers import rate_buckets

RETENTION = timedelta(days=1)

_BY_ID = threads.c.id == bindparam("row_id")
_UPDATE = update(threads).where(_BY_ID)
_NOTICES = select(threads.c.notices).where(_BY_ID).with_for_update()


@cache
def _build_upsert_thread(dialect: str) -> Executable:
    insert = build_upsert(dialect, threads)
    again = {"notices": threads.c.notices + 1, "noticed_at": insert.excluded.noticed_at}
    return insert.on_conflict_do_update(index_elements=["source", "external_id"], set_=again).returning(
        threads
    )


def schedule_sync(tx: Transaction, source: str, thread_id: str, **values: object) -> None:
    """Make the thread due. Any number of calls before the sync starts cause one sync."""
    fields = {"source": source, "external_id": thread_id, "noticed_at": utcnow(), "queue": names.OUTBOX}
    row = tx.execute(_build_upsert_thread(tx.connection.dialect.name), fields).one()
    if row.ready_at is None:
        values |= leases.get_due_now_values()
        tx.task_messages.append(leases.create_task_message(threads, row))
    if values:
        tx.execute(_UPDATE, {"row_id": row.id, **values})


def schedule_changed_threads(tx: Transaction, source: str, versions: Mapping[str, str]) -> None:
    listed = (threads.c.source == source) & threads.c.external_id.in_(versions)
    known = {row.external_id: row.version for row in tx.execute(select(threads).where(listed))}
    for thread_id, version in sorted(versions.items()):
        if known.get(thread_id) != version:
            schedule_sync(tx, source, thread_id, version=version)


def claim_thread(tx: Transaction, row_id: int) -> tuple[Lease, AnyRow] | None:
    return leases.claim_row(tx, threads, row_id)


def finish_sync(tx: Transaction, lease: Lease, row: AnyRow) -> None:
    """Release the thread, or enqueue it again if a notification arrived during the sync."""
    again = tx.execute(_NOTICES, {"row_id": row.id}).scalar() != row.notices
    leases.release_lease(
        tx, lease, failures=0, **(leases.IDLE | (leases.get_due_now_values() if again else {}))
    )
    if again:
        tx.task_messages.append(leases.create_task_message(threads, row))


def claim_pull(tx: Transaction, source: str, every_s: float) -> datetime | None:
    """Return the start of the last complete pull if another is due, else None.

    The first pull starts from now.
    """
    now = utcnow()
    first = tx.build_upsert(pulls).values(
        source=source, pulled_at=now, next_at=now + timedelta(seconds=every_s)
    )
    due = first.on_conflict_do_update(
        index_elements=["source"], set_={"next_at": first.excluded.next_at}, where=pulls.c.next_at <= now
    )
    return tx.execute(due.returning(pulls.c.pulled_at)).scalar()


def record_pull(tx: Transaction, source: str, **values: object) -> None:
    tx.execute(update(pulls).where(pulls.c.source == source).values(values))
    tx.execute(
        delete(threads).where(threads.c.noticed_at < utcnow() - RETENTION, threads.c.ready_at.is_(None))
    )


def get_last_pull(tx: Transaction, source: str) -> AnyRow | None:
    """Return the row with `pulled_at`, and the `error` of any later attempt."""
    return tx.execute(select(pulls).where(pulls.c.source == source)).first()


def get_pull_errors(tx: Transaction, sources: Iterable[str]) -> dict[str, str | None]:
    """Return the error of each helpdesk's last pull, or None where it succeeded."""
    errors = {row.source: row.error for row in tx.execute(select(pulls))}
    return {source: errors.get(source) for source in sources}


def pause_rate_limit(tx: Transaction, limit: RateLimit, seconds: float) -> None:
    """Block the bucket for all workers for `seconds`, as the vendor requested."""
    until = time.time() + seconds + limit.burst_s
    open_sooner = (rate_buckets.c.name == limit.bucket) & (rate_buckets.c.paid_until < until)
    tx.execute(update(rate_buckets).where(open_sooner).values(paid_until=until))
