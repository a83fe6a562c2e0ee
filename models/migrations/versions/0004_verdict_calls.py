"""Marks the model calls that asked for a verdict."""

import sqlalchemy as sa
from alembic import op

revision = "0004"
down_revision = "0003"


def upgrade() -> None:
    op.add_column(
        "model_calls", sa.Column("is_verdict", sa.Boolean(), server_default=sa.false(), nullable=False)
    )
