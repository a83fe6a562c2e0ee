"""Recovers a tool call whose prefork process was killed at its time limit."""

import structlog
from celery.worker.request import Request

from models.tickets import tool_calls
from services.transactions import begin_transaction

log = structlog.get_logger()


class ToolRequest(Request):  # type: ignore[misc]
    def on_timeout(self, soft: bool, timeout: float) -> None:
        super().on_timeout(soft, timeout)
        try:
            with begin_transaction() as tx:
                tool_calls.recover_killed_call(tx, self.args[0], round(timeout * 1000))
        except Exception:
            log.warning("killed_call_left_to_sweeper", exc_info=True)
