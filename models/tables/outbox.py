"""Deliveries to helpdesks and webhooks, and the global pause."""

from sqlalchemy import Column, Integer, Table, Text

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
from models.tables.tickets import create_ticket_key

outbox = Table(
    "outbox",
    metadata,
    Column("id", Id, primary_key=True),
    create_ticket_key(index=True),
    Column("key", Text, nullable=False),
    Column("target", Text, nullable=False),
    Column("kind", Text, nullable=False),
    Column("payload", Document, nullable=False),
    Column("status", Text, nullable=False),
    Column("detail", Text),
    create_counter_column("failures"),
    # What was posted to a helpdesk, and when. Without a `remote_id`, it may or may not have arrived.
    Column("posted", Document),
    Column("posted_at", UtcDateTime),
    Column("remote_id", Text),
    Column("finished_at", UtcDateTime),
    Column("queue", Text, nullable=False),
    create_timestamp_column(),
    *create_work_columns("outbox"),
    create_partial_index(
        "ix_outbox_for_staff", "status", "id", where="status IN ('drafted', 'failed', 'unknown')"
    ),
    sqlite_autoincrement=True,
)

# One row while Deskhand is paused.
pauses = Table(
    "pauses",
    metadata,
    Column("id", Integer, primary_key=True, autoincrement=False),
    Column("by", Text, nullable=False),
    Column("reason", Text),
    create_timestamp_column(),
)
