"""Worker heartbeats."""

from collections import Counter
from datetime import timedelta

from sqlalchemy import delete, select

from models.db.engine import Transaction
from models.tables.base import utcnow
from models.tables.workers import workers

HEARTBEAT_TIMEOUT = timedelta(seconds=8)


def record_heartbeat(tx: Transaction, name: str, role: str, *, is_stalled: bool = False) -> None:
    seen = {"seen_at": utcnow(), "is_stalled": is_stalled}
    upsert = tx.build_upsert(workers).on_conflict_do_update(index_elements=["name"], set_=seen)
    tx.execute(upsert, {"name": name, "role": role, **seen})


def delete_heartbeat(tx: Transaction, name: str) -> None:
    long_gone = workers.c.seen_at < utcnow() - timedelta(days=1)
    tx.execute(delete(workers).where((workers.c.name == name) | long_gone))


def _list_workers(tx: Transaction, *, is_stalled: bool) -> list[tuple[str, str]]:
    heard = select(workers).where(
        workers.c.seen_at > utcnow() - HEARTBEAT_TIMEOUT, workers.c.is_stalled == is_stalled
    )
    return [(row.name, row.role) for row in tx.execute(heard)]


def list_healthy_workers(tx: Transaction) -> list[tuple[str, str]]:
    """Return the name and role of each worker that is running and consuming tasks."""
    return _list_workers(tx, is_stalled=False)


def list_stalled_workers(tx: Transaction) -> list[tuple[str, str]]:
    """Return the name and role of each worker that is running but not consuming its queued tasks."""
    return _list_workers(tx, is_stalled=True)


def count_healthy_workers(tx: Transaction) -> Counter[str]:
    return Counter(role for _name, role in list_healthy_workers(tx))
