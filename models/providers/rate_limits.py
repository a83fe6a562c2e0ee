"""Rate limits shared by all workers.

Each use advances a bucket's `paid_until` by its share of a minute, and is allowed while that is less than
`burst_s` ahead. A rejected caller reserves the next slot, so a long queue retries at the limit's rate.
"""

import time
from collections import defaultdict
from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from functools import cache

from sqlalchemy import Executable, bindparam, update

from models.db.engine import AnyRow, Database, Transaction, build_upsert
from models.tables.providers import rate_buckets

_SAVE = update(rate_buckets).where(rate_buckets.c.name == bindparam("bucket"))
_CORRECT = _SAVE.values(paid_until=rate_buckets.c.paid_until + bindparam("seconds"))


@dataclass(frozen=True, slots=True)
class RateLimit:
    """Allows a burst of `burst_s` seconds of usage. Only live work may use the `reserve` fraction of it."""

    bucket: str
    per_minute: float | None
    burst_s: float = 2
    reserve: float = 0.25

    def to_seconds(self, cost: float) -> float:
        return cost * 60 / self.per_minute if self.per_minute else 0


def acquire_capacity(
    database: Database, limit: RateLimit, cost: float = 1, *, live: bool = True, reserve_slot: bool = True
) -> float:
    """Return 0 if `cost` was acquired. Otherwise acquire nothing, and return the seconds until a retry.

    Pass `reserve_slot=False` if the caller may not retry on time.
    """
    return acquire_capacities(database, {limit: cost}, live=live, reserve_slot=reserve_slot)


def acquire_capacities(
    database: Database, costs: Mapping[RateLimit, float], *, live: bool = True, reserve_slot: bool = True
) -> float:
    """Like `acquire_capacity`, from every bucket in `costs` or from none."""
    # One order for all, so that two workers never hold each other's next row.
    limits = sorted((limit for limit in costs if limit.per_minute), key=lambda limit: limit.bucket)
    if not limits:
        return 0
    line = "live_line_until" if live else "backlog_line_until"
    with database.begin() as tx:
        lock = _build_lock(tx.connection.dialect.name)
        rows = {limit: tx.execute(lock, {"name": limit.bucket}).one() for limit in limits}
        now = time.time()
        available_at = max(_get_available_time(limit, row, live) for limit, row in rows.items())
        if available_at <= now:
            _advance_buckets(
                tx, "paid_until", {limit: max(row.paid_until, now) for limit, row in rows.items()}, costs
            )
            return 0
        if reserve_slot:
            available_at = max(available_at, *(getattr(row, line) for row in rows.values()))
            _advance_buckets(tx, line, dict.fromkeys(limits, available_at), costs)
    return available_at - now


def reconcile_usage(tx: Transaction, limit: RateLimit, extra_cost: float) -> None:
    """Add `extra_cost`, the actual cost less the acquired estimate. It may be negative."""
    if seconds := limit.to_seconds(extra_cost):
        tx.execute(_CORRECT, {"bucket": limit.bucket, "seconds": seconds})


def reconcile_usages(tx: Transaction, extra_costs: Iterable[tuple[RateLimit, float]]) -> None:
    """Reconcile each bucket once, in the lock order of `acquire_capacities`."""
    sums: defaultdict[RateLimit, float] = defaultdict(float)
    for limit, extra_cost in extra_costs:
        sums[limit] += extra_cost
    for limit in sorted(sums, key=lambda limit: limit.bucket):
        reconcile_usage(tx, limit, sums[limit])


@cache
def _build_lock(dialect: str) -> Executable:
    insert = build_upsert(dialect, rate_buckets).values(name=bindparam("name"))
    unchanged = {"paid_until": rate_buckets.c.paid_until}
    return insert.on_conflict_do_update(index_elements=["name"], set_=unchanged).returning(rate_buckets)


def _get_available_time(limit: RateLimit, row: AnyRow, live: bool) -> float:
    if live:
        return float(row.paid_until - limit.burst_s)
    return float(max(row.paid_until - limit.burst_s * (1 - limit.reserve), row.live_line_until))


def _advance_buckets(
    tx: Transaction, column: str, starts: Mapping[RateLimit, float], costs: Mapping[RateLimit, float]
) -> None:
    for limit, start in starts.items():
        tx.execute(_SAVE, {"bucket": limit.bucket, column: start + limit.to_seconds(costs[limit])})
