"""Limits the connections of one process, and the posts of all workers."""

import random
import threading
from collections.abc import Iterator
from contextlib import contextmanager

from config.email import EmailSettings
from connectors.errors import DeliveryThrottledError
from connectors.helpdesks.api import create_limit, translate_parse_errors
from models.db.engine import Database
from models.providers import rate_limits

CONNECTION_WAIT_S = 5


class MailLimiter:
    def __init__(self, settings: EmailSettings, database: Database) -> None:
        self._database = database
        self._connections = threading.BoundedSemaphore(settings.connections)
        self._posts = create_limit("email:posts", settings.posts_per_minute)

    @contextmanager
    def reserve_requests(
        self, reads: int, writes: int = 0, *, live: bool = True, wait: bool = False
    ) -> Iterator[None]:
        """Reserve one connection for any number of `reads`, and rate-limit capacity for `writes`."""
        if not self._connections.acquire(timeout=None if wait else CONNECTION_WAIT_S):
            raise DeliveryThrottledError("waiting for a connection", random.uniform(1, CONNECTION_WAIT_S))
        try:
            if writes and (
                wait_s := rate_limits.acquire_capacities(self._database, {self._posts: writes}, live=live)
            ):
                raise DeliveryThrottledError("waiting for the rate limit", wait_s)
            with translate_parse_errors():
                yield
        finally:
            self._connections.release()
