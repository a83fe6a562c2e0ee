"""Exits a worker that is alive but makes no progress, so that its supervisor restarts it."""

import faulthandler
import os
from collections.abc import Sequence

import structlog
from celery.worker import state

from config.settings import get_settings
from connectors.broker.publisher import get_queue_length

log = structlog.get_logger()
CHECK_S = 1


def exit_if_stuck() -> None:
    """Exit unless called again within `workers.stuck_s`.

    A task that never yields blocks a whole gevent worker.
    """
    faulthandler.dump_traceback_later(get_settings().workers.stuck_s, exit=True)


class ConsumerWatchdog:
    """Exit the process after `2 * workers.stuck_s` idle seconds while `queues` contain messages."""

    def __init__(self, queues: Sequence[str]) -> None:
        self._queues, self._taken, self._idle_s = queues, 0, 0

    @property
    def is_stalled(self) -> bool:
        return self._idle_s > get_settings().workers.stuck_s

    def check_progress(self) -> None:
        taken, self._taken = self._taken, state.all_total_count[0]
        is_idle = self._taken == taken and not state.active_requests
        self._idle_s = self._idle_s + CHECK_S if is_idle and any(map(get_queue_length, self._queues)) else 0
        if self._idle_s > 2 * get_settings().workers.stuck_s:
            log.error("worker_stalled")
            os._exit(1)  # it holds no task, and a clean stop would wait on that connection
