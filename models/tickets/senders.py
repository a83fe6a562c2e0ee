"""Counts a sender's recent tickets."""

from collections.abc import Collection
from datetime import timedelta

from sqlalchemy import Select, bindparam, func, select

from config.settings import get_settings
from models.db.bulk import filter_by_ids
from models.db.engine import AnyRow, Transaction
from models.queue import names
from models.tables.tickets import tickets


def _build_count_query(name: str) -> Select[int, int]:
    other = tickets.alias()
    earlier = (
        select(other.c.id)
        .where(
            other.c[name] == tickets.c[name],
            other.c.created_at > bindparam("since"),
            other.c.id < tickets.c.id,
            other.c.queue == names.STEPS,
        )
        .limit(bindparam("enough"))
        .correlate(tickets)
    )
    count = select(func.count()).select_from(earlier.subquery()).scalar_subquery()
    return select(tickets.c.id, count).where(filter_by_ids(tickets.c.id))


_BY_ID, _BY_EMAIL = _build_count_query("customer_id"), _build_count_query("customer_email")


def count_earlier_tickets(tx: Transaction, claimed: Collection[AnyRow]) -> dict[int, int]:
    """Return, for each new live ticket, its sender's tickets in the preceding day.

    Backlog tickets are exempt.
    """
    limits, counts = get_settings().limits, dict[int, int]()
    enough = max(limits.daily_tickets_per_sender, limits.daily_tickets_per_verified_sender) + 1
    new = [ticket for ticket in claimed if not ticket.run and ticket.queue == names.STEPS]
    for query, ids in (
        (_BY_ID, [ticket.id for ticket in new if ticket.customer_id]),
        (_BY_EMAIL, [ticket.id for ticket in new if not ticket.customer_id]),
    ):
        if ids:
            since = min(ticket.created_at for ticket in new) - timedelta(days=1)
            parameters = {"ids": ids, "since": since, "enough": enough}
            counts.update((ticket_id, count) for ticket_id, count in tx.execute(query, parameters))
    return counts
