"""A circuit breaker for each provider, shared by all workers.

After `breaker_failures` consecutive failures, calls pause. When a pause ends, one probe call is allowed and
starts the next pause. Any success closes the breaker.
"""

import math
import threading
import time
from datetime import timedelta

from sqlalchemy import select, update

from agent.json_utils import Json
from agent.llm.protocol import ModelError, TransientModelError
from config.settings import Settings
from models.db.engine import AnyRow, Database, Transaction
from models.tables.base import utcnow
from models.tables.providers import provider_health as health

_ALL = select(health)
_REFRESH_S = 1
# One response must not stop every ticket for as long as it likes.
_MAX_PAUSE_S = 60


class CircuitBreaker:
    """Caches the table for one second, so a call to a healthy provider needs no query."""

    def __init__(self, database: Database, settings: Settings) -> None:
        self.database, self.providers = database, settings.providers
        self._rows: dict[str, AnyRow] = {}
        self._read_at = -math.inf
        self._reading = threading.Lock()

    def admit_call(self, provider: str) -> None:
        """Raise `TransientModelError`, with the last failure's reason, while `provider` is paused."""
        row, config, now = self._get_row(provider), self.providers[provider], utcnow()
        if row is None or row.failures < config.breaker_failures:
            return
        if row.paused_until > now:
            raise TransientModelError(row.reason, (row.paused_until - now).total_seconds())
        probe = update(health).where(health.c.provider == provider, health.c.paused_until <= now)
        with self.database.begin() as tx:
            won = tx.execute(probe.values(paused_until=now + timedelta(seconds=config.breaker_pause_s)))
            self._refresh_rows(tx)
        if not won.rowcount:
            self.admit_call(provider)

    def record_success(self, provider: str) -> None:
        if (row := self._get_row(provider)) and row.failures:
            with self.database.begin() as tx:
                tx.execute(update(health).where(health.c.provider == provider).values(failures=0))
                self._refresh_rows(tx)

    def record_failure(self, provider: str, error: ModelError) -> None:
        pause_s = max(self.providers[provider].breaker_pause_s, min(error.wait_s or 0, _MAX_PAUSE_S))
        now = utcnow()
        values = {"reason": error.reason, "failed_at": now, "paused_until": now + timedelta(seconds=pause_s)}
        with self.database.begin() as tx:
            first = tx.build_upsert(health).values(provider=provider, failures=1, **values)
            again = values | {"failures": health.c.failures + 1}
            tx.execute(first.on_conflict_do_update(index_elements=["provider"], set_=again))
            self._refresh_rows(tx)

    def _get_row(self, provider: str) -> AnyRow | None:
        with self._reading:  # a burst at an idle worker waits for one read, and none acts on old rows
            if time.monotonic() - self._read_at > _REFRESH_S:
                with self.database.autocommit() as tx:
                    self._refresh_rows(tx)
        return self._rows.get(provider)

    def _refresh_rows(self, tx: Transaction) -> None:
        self._rows = {row.provider: row for row in tx.execute(_ALL)}
        self._read_at = time.monotonic()


def list_provider_states(tx: Transaction, settings: Settings) -> list[Json]:
    """Return each provider's state: `no_key`, `healthy`, `failing` (still called) or `paused`."""
    rows = {row.provider: row for row in tx.execute(_ALL)}
    states = []
    for name, provider in settings.providers.items():
        row = rows.get(name)
        failures = row.failures if row else 0
        state = "paused" if failures >= provider.breaker_failures else "failing" if failures else "healthy"
        states.append(
            {
                "provider": name,
                "state": state if provider.api_key else "no_key",
                "failures": failures,
                "last_failure": row and row.reason,
                "last_failed_at": row and row.failed_at.isoformat(),
            }
        )
    return states
