"""Backlog runs, their rows and their batches."""

from sqlalchemy import BigInteger, Column, Date, ForeignKey, Index, Integer, Table, Text

from models.tables.base import (
    Document,
    Id,
    UtcDateTime,
    create_counter_column,
    create_partial_index,
    create_timestamp_column,
    create_work_columns,
    metadata,
)

backlog_runs = Table(
    "backlog_runs",
    metadata,
    Column("id", Id, primary_key=True),
    Column("name", Text, nullable=False),
    Column("fingerprint", Text, unique=True),
    Column("helpdesk", Text),
    # importing, loaded, running, paused, capped, cancelling, cancelled or finished
    Column("status", Text, nullable=False),
    create_counter_column("tickets_left"),
    Column("max_cost_nano_usd", BigInteger),
    Column("out", Text),
    Column("batch_problem", Text),
    create_timestamp_column(),
    Column("started_at", UtcDateTime),
    Column("due_at", UtcDateTime),
    Column("live_since", UtcDateTime),
    Column("stopped_at", UtcDateTime),
    Column("export_at", UtcDateTime),
    sqlite_autoincrement=True,
)


def _create_run_key() -> Column[int]:
    return Column("run_id", Id, ForeignKey("backlog_runs.id", ondelete="CASCADE"), nullable=False)


backlog_rows = Table(
    "backlog_rows",
    metadata,
    Column("id", Id, primary_key=True),
    _create_run_key(),
    Column("number", Integer, nullable=False),
    Column("external_id", Text, nullable=False),
    Column("digest", Text),
    Column("state", Text, nullable=False),  # see `models/backlog/states.py`
    Column("note", Text),
    Column("joined_to", Id),
    Column("content", Document),  # the sender and the messages, until they move to a ticket
    Column("ticket_id", Id, ForeignKey("tickets.id", ondelete="CASCADE")),
    Column("outcome", Text),
    create_counter_column("cost_nano_usd"),
    create_counter_column("saved_nano_usd"),
    # The model call that the ticket waits for.
    Column("deferred_at_entry", Integer),
    Column("not_before", UtcDateTime),
    Column("call", Document),
    Column("request", Text),
    Column("answer", Text),
    Column("batch_id", Id),
    create_counter_column("batch_tries"),
    create_counter_column("reserved_nano_usd"),
    Index(None, "run_id", "state", "number"),
    Index(None, "external_id", "run_id"),
    create_partial_index("ix_backlog_rows_ticket", "ticket_id", where="ticket_id IS NOT NULL"),
    create_partial_index("ix_backlog_rows_batch", "batch_id", where="batch_id IS NOT NULL"),
    sqlite_autoincrement=True,
)

batches = Table(
    "batches",
    metadata,
    Column("id", Id, primary_key=True),
    _create_run_key(),
    Column("queue", Text, nullable=False),
    Column("provider", Text, nullable=False),
    Column("token", Text, nullable=False),
    Column("size", Integer, nullable=False),
    Column("sent_at", UtcDateTime),
    Column("missing_since", UtcDateTime),
    Column("excluded_batch_ids", Document),
    Column("external_id", Text),
    create_timestamp_column(),
    Column("ended_at", UtcDateTime),
    *create_work_columns("batches"),
    sqlite_autoincrement=True,
)

scheduled_runs = Table(
    "backlog_scheduled_runs",
    metadata,
    Column("day", Date, primary_key=True),
    Column("retry_at", UtcDateTime),
    Column("problem", Text),
)
