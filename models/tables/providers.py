"""Provider state shared by workers: rate limits, health and spending."""

from sqlalchemy import Column, Date, Double, Index, Table, Text

from models.tables.base import Id, UtcDateTime, create_counter_column, metadata
from models.tables.tickets import model_calls

# Times are seconds since the epoch. See `models/providers/rate_limits.py`.
rate_buckets = Table(
    "rate_buckets",
    metadata,
    Column("name", Text, primary_key=True),
    Column("paid_until", Double, nullable=False, server_default="0"),
    Column("live_line_until", Double, nullable=False, server_default="0"),
    Column("backlog_line_until", Double, nullable=False, server_default="0"),
)

provider_health = Table(
    "provider_health",
    metadata,
    Column("provider", Text, primary_key=True),
    create_counter_column("failures"),
    Column("reason", Text, nullable=False),
    Column("failed_at", UtcDateTime, nullable=False),
    Column("paused_until", UtcDateTime, nullable=False),
)

spending_days = Table(
    "spending_days", metadata, Column("day", Date, primary_key=True), create_counter_column("cost_nano_usd")
)

budget_reservations = Table(
    "budget_reservations",
    metadata,
    Column("ticket_id", Id, primary_key=True, autoincrement=False),
    create_counter_column("cost_nano_usd"),
    Column("expires_at", UtcDateTime, nullable=False),
)

Index("ix_model_calls_created_at", model_calls.c.created_at)
