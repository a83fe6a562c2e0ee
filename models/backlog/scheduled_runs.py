"""Ensures that each day's scheduled run starts once."""

from datetime import date, timedelta

from sqlalchemy import select, update

from models.db.engine import AnyRow, Transaction
from models.tables.backlog import scheduled_runs
from models.tables.base import utcnow


def claim_day(tx: Transaction, day: date, retry_after: timedelta) -> bool:
    """Return True to one caller, and again after `retry_after` until the day's outcome is recorded."""
    later = {"retry_at": utcnow() + retry_after}
    claimed = tx.build_upsert(scheduled_runs).on_conflict_do_update(
        index_elements=["day"], set_=later, where=scheduled_runs.c.retry_at <= utcnow()
    )
    return tx.execute(claimed.returning(scheduled_runs.c.day), {"day": day} | later).first() is not None


def record_day_outcome(tx: Transaction, day: date, problem: str | None) -> None:
    """Record the outcome. A day with a `problem` is retried."""
    values = {"problem": problem} if problem else {"problem": None, "retry_at": None}
    tx.execute(update(scheduled_runs).where(scheduled_runs.c.day == day), values)


def get_latest_day(tx: Transaction) -> AnyRow | None:
    return tx.execute(select(scheduled_runs).order_by(scheduled_runs.c.day.desc()).limit(1)).first()
