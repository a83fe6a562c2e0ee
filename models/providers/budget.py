"""The day's spending, and reservations for calls in flight. Maintained only while a daily cap is set."""

from datetime import date, datetime, time
from functools import cache

from sqlalchemy import Executable, bindparam, delete, func, select

from config.settings import get_settings
from models.db.bulk import filter_by_ids
from models.db.engine import Transaction, build_upsert
from models.tables.base import utcnow
from models.tables.providers import budget_reservations
from models.tables.providers import spending_days as days
from models.tables.tickets import model_calls

_SPENT = select(days.c.cost_nano_usd).where(days.c.day == bindparam("day"))
_RESERVED_BY_OTHERS = select(
    func.sum(budget_reservations.c.cost_nano_usd).filter(
        budget_reservations.c.expires_at > bindparam("soon")
    ),
    func.sum(budget_reservations.c.cost_nano_usd).filter(
        budget_reservations.c.expires_at <= bindparam("soon")
    ),
).where(
    budget_reservations.c.expires_at > bindparam("now"),
    budget_reservations.c.ticket_id != bindparam("ticket_id"),
)
_RELEASE = delete(budget_reservations).where(filter_by_ids(budget_reservations.c.ticket_id))


def get_shop_date() -> date:
    return utcnow().astimezone(get_settings().shop.timezone).date()


def get_spent_today(tx: Transaction) -> int:
    return tx.execute(_SPENT, {"day": get_shop_date()}).scalar() or 0


def reconcile_day(tx: Transaction) -> None:
    """Add the calls made before the cap was set, and delete expired reservations."""
    counted = _add_to_day(tx, 0)
    midnight = datetime.combine(get_shop_date(), time.min, get_settings().shop.timezone)
    recorded = select(func.sum(model_calls.c.cost_nano_usd)).where(model_calls.c.created_at >= midnight)
    _add_to_day(tx, max(0, int(tx.execute(recorded).scalar() or 0) - counted))
    tx.execute(delete(budget_reservations).where(budget_reservations.c.expires_at <= utcnow()))


def lock_day(tx: Transaction, ticket_id: int, soon: datetime) -> tuple[int, int]:
    """Lock the day. Return the nano-USD spent or reserved beyond `soon`, and those reserved for less time."""
    spent = _add_to_day(tx, 0)
    longer, shorter = tx.execute(
        _RESERVED_BY_OTHERS, {"now": utcnow(), "soon": soon, "ticket_id": ticket_id}
    ).one()
    return spent + int(longer or 0), int(shorter or 0)


def reserve_budget(tx: Transaction, ticket_id: int, cost_nano_usd: int, until: datetime) -> None:
    """Reserve `cost_nano_usd` until `until`.

    This replaces any reservation that a dead worker left for the ticket.
    """
    values = {"ticket_id": ticket_id, "cost_nano_usd": cost_nano_usd, "expires_at": until}
    tx.execute(_build_reservation(tx.connection.dialect.name), values)


def record_spending(tx: Transaction, ticket_ids: list[int], cost_nano_usd: int) -> None:
    _add_to_day(tx, cost_nano_usd)
    tx.execute(_RELEASE, {"ids": ticket_ids})


def _add_to_day(tx: Transaction, cost_nano_usd: int) -> int:
    values = {"day": get_shop_date(), "cost_nano_usd": cost_nano_usd}
    return int(tx.execute(_build_addition(tx.connection.dialect.name), values).scalar_one())


@cache
def _build_addition(dialect: str) -> Executable:
    insert = build_upsert(dialect, days)
    total = {"cost_nano_usd": days.c.cost_nano_usd + insert.excluded.cost_nano_usd}
    return insert.on_conflict_do_update(index_elements=["day"], set_=total).returning(days.c.cost_nano_usd)


@cache
def _build_reservation(dialect: str) -> Executable:
    insert = build_upsert(dialect, budget_reservations)
    replaced = {name: insert.excluded[name] for name in ("cost_nano_usd", "expires_at")}
    return insert.on_conflict_do_update(index_elements=["ticket_id"], set_=replaced)
