"""Where a row of a backlog stands.

    waiting -> active -> done
               |    ^
               |    ready <- sent <- queued
               +----^-----------------^

Only active rows have work on a queue, and at most `backlog.portion` of a run's rows are active.
"""

from sqlalchemy import ColumnElement, bindparam

from models.tables.backlog import backlog_rows as rows

WAITING = "waiting"  # not yet a ticket
ACTIVE = "active"
QUEUED = "queued"  # its model call will go into the next batch
SENT = "sent"
READY = "ready"  # goes on when there is room, money and, after `not_before`, a lower price
DONE = "done"
JOINED = "joined"  # a further message of an earlier row's ticket
SKIPPED = "skipped"

DEFERRED = (QUEUED, SENT, READY)
OPEN = (WAITING, ACTIVE, *DEFERRED)

NO_CALL = {
    "deferred_at_entry": None,
    "not_before": None,
    "request": None,
    "answer": None,
    "batch_tries": 0,
}


def filter_by_state(*states: str) -> ColumnElement[bool]:
    """Return the condition for rows in `states`. The run's id is the parameter `of_run`."""
    return (rows.c.run_id == bindparam("of_run")) & rows.c.state.in_(states)
