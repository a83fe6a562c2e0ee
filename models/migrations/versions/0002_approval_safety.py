"""Adds message times, acknowledgements, action subscriptions and console sessions."""

import sqlalchemy as sa
from alembic import op

revision = "0002"
down_revision = "0001"

ID = sa.BigInteger().with_variant(sa.Integer(), "sqlite")


def upgrade() -> None:
    op.add_column("tickets", sa.Column("order_id", sa.Text()))
    op.add_column("messages", sa.Column("sent_at", sa.DateTime(timezone=True)))
    op.add_column("actions", sa.Column("customer_email", sa.Text()))
    for name in ("request_message_id", "acknowledged_message_id", "revision"):
        op.add_column("actions", sa.Column(name, sa.BigInteger(), server_default="0", nullable=False))
    op.execute(
        """
        UPDATE actions SET
            request_message_id = (
                SELECT coalesce(max(id), 0) FROM messages
                WHERE ticket_id = actions.ticket_id AND created_at <= actions.created_at
            ),
            customer_email = (SELECT email FROM shop_customers WHERE customer_id = actions.customer)
        WHERE status IN ('awaiting_approval', 'running')
        """
    )
    op.create_table(
        "action_subscriptions",
        sa.Column("ticket_id", ID, nullable=False),
        sa.Column("action_id", ID, nullable=False),
        sa.Column("needs_follow_up", sa.Boolean(), server_default=sa.false(), nullable=False),
        *(
            sa.ForeignKeyConstraint(
                [f"{name}_id"],
                [f"{name}s.id"],
                name=op.f(f"fk_action_subscriptions_{name}_id"),
                ondelete="CASCADE",
            )
            for name in ("ticket", "action")
        ),
        sa.PrimaryKeyConstraint("ticket_id", "action_id", name=op.f("pk_action_subscriptions")),
    )
    op.create_table(
        "console_sessions",
        sa.Column("token_hash", sa.Text(), nullable=False),
        sa.Column("expires_at", sa.DateTime(timezone=True), nullable=False),
        sa.PrimaryKeyConstraint("token_hash", name=op.f("pk_console_sessions")),
    )
