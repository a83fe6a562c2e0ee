"""Adds what an export shows of an order's shipment, refunds, balance and lines."""

import sqlalchemy as sa
from alembic import op

revision = "0005"
down_revision = "0004"


def upgrade() -> None:
    for name in ("status_detail", "staff_only_reason"):
        op.add_column("shop_orders", sa.Column(name, sa.Text()))
    op.add_column("shop_orders", sa.Column("shipped_at", sa.DateTime()))
    for name in ("refunded", "balance_due"):
        op.add_column("shop_orders", sa.Column(name, sa.BigInteger(), server_default="0", nullable=False))
    op.add_column("shop_order_lines", sa.Column("paid", sa.BigInteger()))
    op.add_column("shop_order_lines", sa.Column("options", sa.Text()))
