"""Sends a gevent worker's task events to Flower in batches, as Celery does only for its other pools."""

import threading
from typing import Any

from celery.events.dispatcher import EventDispatcher

DELAY_S = 0.2


class BatchingDispatcher(EventDispatcher):  # type: ignore[misc]
    """Buffers events, because sending each one would make its task wait for the broker."""

    def __init__(self, *arguments: Any, **options: Any) -> None:
        self._is_due = False
        bundling = {"buffer_group": ["task"], "buffer_limit": 5000, "on_send_buffered": self._schedule_flush}
        super().__init__(*arguments, **options | bundling)

    def _schedule_flush(self) -> None:
        if not self._is_due:
            self._is_due = True
            threading.Timer(DELAY_S, self._flush_events).start()

    def _flush_events(self) -> None:
        self._is_due = False
        self.flush()
