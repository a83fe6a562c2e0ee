"""Records when each helpdesk last sent a webhook, as a row of `pulls` with its own `source`."""

from datetime import datetime

from sqlalchemy import func, select

from models.db.engine import Transaction
from models.tables.base import utcnow
from models.tables.helpdesks import pulls, threads


def record_receipt(tx: Transaction, source: str) -> None:
    values = dict.fromkeys(("pulled_at", "next_at"), utcnow())
    insert = tx.build_upsert(pulls).values(source=f"{source}:webhook", **values)
    tx.execute(insert.on_conflict_do_update(index_elements=["source"], set_=values))


def get_last_receipt_time(tx: Transaction, source: str) -> datetime | None:
    return tx.execute(select(pulls.c.pulled_at).where(pulls.c.source == f"{source}:webhook")).scalar()


def count_pulled_threads(tx: Transaction, source: str) -> int:
    """Return the number of threads that a pull has found within `threads.RETENTION`."""
    query = select(func.count()).where(threads.c.source == source, threads.c.version.is_not(None))
    return int(tx.execute(query).scalar_one())
