"""Stores OAuth tokens, and elects the one worker that renews each."""

from dataclasses import dataclass, field
from datetime import timedelta

from sqlalchemy import func, select, update

from models.db.engine import AnyRow, Transaction
from models.tables.base import utcnow
from models.tables.tokens import tokens

RENEWAL_LEASE = timedelta(seconds=20)
RENEW_AFTER = 0.8  # of a token's life


@dataclass(frozen=True, slots=True)
class Grant:
    access_token: str = field(repr=False)
    expires_in_s: float
    refresh_token: str | None = field(default=None, repr=False)


def load_token(tx: Transaction, name: str) -> AnyRow | None:
    return tx.execute(select(tokens).where(tokens.c.name == name)).first()


def claim_renewal(tx: Transaction, name: str) -> AnyRow | None:
    """Return the token's row, or None if it needs no renewal or another worker is renewing it."""
    now = utcnow()
    tx.execute(tx.build_upsert(tokens).on_conflict_do_nothing(), {"name": name, "renew_at": now})
    free = tokens.c.renewing_until.is_(None) | (tokens.c.renewing_until <= now)
    due = update(tokens).where(tokens.c.name == name, tokens.c.renew_at <= now, free)
    return tx.execute(due.values(renewing_until=now + RENEWAL_LEASE).returning(tokens)).first()


def release_renewal(tx: Transaction, name: str) -> None:
    tx.execute(update(tokens).where(tokens.c.name == name).values(renewing_until=None))


def save_token(tx: Transaction, name: str, grant: Grant) -> None:
    now, life = utcnow(), timedelta(seconds=grant.expires_in_s)
    tx.execute(tx.build_upsert(tokens).on_conflict_do_nothing(), {"name": name})
    tx.execute(
        update(tokens)
        .where(tokens.c.name == name)
        .values(
            access_token=grant.access_token,
            refresh_token=func.coalesce(grant.refresh_token, tokens.c.refresh_token),
            renew_at=now + life * RENEW_AFTER,
            expires_at=now + life,
            renewing_until=None,
        )
    )


def expire_token(tx: Transaction, name: str, access_token: str) -> None:
    """Expire `access_token`. Do nothing if another worker has already replaced it."""
    refused = update(tokens).where(tokens.c.name == name, tokens.c.access_token == access_token)
    tx.execute(refused.values(renew_at=utcnow(), expires_at=utcnow()))
