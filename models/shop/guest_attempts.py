"""Counts guests' failed attempts to give an order's contact details."""

import hashlib
import re
from datetime import timedelta

from sqlalchemy import delete, func, insert, select

from config.shop import ShopSettings
from models.db.engine import Transaction
from models.tables.actions import guest_attempts
from models.tables.base import utcnow

_GUESSES = select(func.count(guest_attempts.c.guess.distinct()))


def record_attempt(
    tx: Transaction, ticket_id: int, order_id: str, contact: str, limits: ShopSettings
) -> int | None:
    """Return the attempt's id, or None if it exceeds `limits`. Identical attempts count once.

    Call it in autocommit mode: each attempt is stored before the others are counted, so concurrent attempts
    cannot all pass the limit.
    """
    number = "".join(re.findall(r"\d", order_id)) or order_id.strip("#").casefold()  # however it is spelt
    guess = hashlib.sha256(f"{order_id} {contact}".encode()).hexdigest()
    values = {"ticket_id": ticket_id, "order_number": number, "guess": guess}
    attempt_id: int = tx.execute(insert(guest_attempts).returning(guest_attempts.c.id), values).scalar_one()
    on_ticket = _GUESSES.where(guest_attempts.c.ticket_id == ticket_id)
    on_order = _GUESSES.where(
        guest_attempts.c.order_number == number, guest_attempts.c.created_at > utcnow() - timedelta(days=1)
    )
    if (
        tx.execute(on_ticket).scalar_one() <= limits.guest_tries_per_ticket
        and tx.execute(on_order).scalar_one() <= limits.guest_tries_per_order_per_day
    ):
        return attempt_id
    delete_attempt(tx, attempt_id)
    return None


def delete_attempt(tx: Transaction, attempt_id: int) -> None:
    tx.execute(delete(guest_attempts).where(guest_attempts.c.id == attempt_id))
