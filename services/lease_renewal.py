"""Renews the leases that this process holds."""

import os
import threading
import time
from collections.abc import Iterator
from contextlib import contextmanager
from functools import cache

import structlog

from config.settings import get_settings
from models.db.engine import Database
from models.queue import leases
from models.queue.isolation import suspect_slot
from models.queue.leases import Lease

log = structlog.get_logger()
_held: set[Lease] = set()


def _renew_forever() -> None:
    database = Database(get_settings())  # its own, so that it never queues behind the tasks for a connection
    while True:
        time.sleep(get_settings().workers.lease_s / 3)
        try:
            if held := _held.copy():
                with database.begin() as tx:
                    leases.renew_leases(tx, held)
        except Exception:
            log.warning("leases_not_renewed", exc_info=True)


@cache
def _start_renewing(_pid: int) -> None:
    threading.Thread(target=_renew_forever, daemon=True).start()


@contextmanager
def hold_lease(lease: Lease) -> Iterator[None]:
    """Renew `lease` in the background until the block ends."""
    _start_renewing(os.getpid())
    _held.add(lease)
    try:
        yield
    finally:
        _held.discard(lease)
        suspect_slot.release_slot(lease.row_key)
