"""Order locks, guest attempts and action subscriptions."""

from sqlalchemy import Boolean, Column, ForeignKey, Table, Text, false

from models.tables.base import Id, create_timestamp_column, metadata
from models.tables.tickets import create_ticket_key

order_locks = Table(
    "order_locks",
    metadata,
    Column("order_id", Text, primary_key=True),
    Column("action_id", Id, ForeignKey("actions.id", ondelete="CASCADE"), nullable=False, index=True),
)

guest_attempts = Table(
    "guest_attempts",
    metadata,
    Column("id", Id, primary_key=True),
    create_ticket_key(index=True),
    Column("order_number", Text, nullable=False, index=True),
    Column("guess", Text, nullable=False),
    create_timestamp_column(),
)

# A ticket that repeated another ticket's open request, and waits for its outcome.
action_subscriptions = Table(
    "action_subscriptions",
    metadata,
    create_ticket_key(primary_key=True),
    Column("action_id", Id, ForeignKey("actions.id", ondelete="CASCADE"), primary_key=True),
    Column("needs_follow_up", Boolean, nullable=False, server_default=false()),
)
