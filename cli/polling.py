"""Polls a ticket until it is idle."""

import time
from collections.abc import Callable

from agent.json_utils import Json
from models.reports.traces import build_trace
from models.tickets import repository as tickets
from services import dependencies


def wait_for_trace(ticket_id: int, keep_running: Callable[[], None]) -> Json:
    while True:
        with dependencies.get_database().autocommit() as tx:
            ticket = tx.execute(tickets.BY_ID, {"row_id": ticket_id}).one()
            if ticket.status not in tickets.BUSY:
                return build_trace(tx, ticket)
        keep_running()
        time.sleep(0.05)
