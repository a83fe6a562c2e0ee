"""Worker heartbeats, and the index of failed tickets."""

from sqlalchemy import Boolean, Column, Index, Table, Text, false, text

from models.tables.base import UtcDateTime, metadata
from models.tables.tickets import tickets

# Hand-offs that say nothing about the ticket itself, so that another attempt may succeed.
RETRYABLE = ("too_many_attempts", "provider_unavailable", "daily_cap", "sender_cap")
FAILED = f"hand_off_reason IN {RETRYABLE}"
Index("ix_tickets_failed", tickets.c.updated_at, postgresql_where=text(FAILED), sqlite_where=text(FAILED))

workers = Table(
    "workers",
    metadata,
    Column("name", Text, primary_key=True),
    Column("role", Text, nullable=False),
    Column("seen_at", UtcDateTime, nullable=False),
    Column("is_stalled", Boolean, nullable=False, server_default=false()),
)
