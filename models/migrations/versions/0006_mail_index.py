"""Adds the index of a mailbox."""

import sqlalchemy as sa
from alembic import op

revision = "0006"
down_revision = "0005"

ID = sa.BigInteger().with_variant(sa.Integer(), "sqlite")


def upgrade() -> None:
    op.create_table(
        "mails",
        sa.Column("id", ID, nullable=False),
        *(
            sa.Column(name, sa.Text(), nullable=False)
            for name in ("fingerprint", "thread_id", "kind", "message_id_hash", "address_hash")
        ),
        sa.Column("subject_hash", sa.Text()),
        sa.Column("generation", sa.Text()),
        sa.Column("uid", sa.BigInteger()),
        sa.Column("send_state", sa.Text()),
        sa.Column("received_at", sa.DateTime(timezone=True), nullable=False),
        sa.Column("indexed_at", sa.DateTime(timezone=True), nullable=False),
        sa.PrimaryKeyConstraint("id", name=op.f("pk_mails")),
        sa.UniqueConstraint("fingerprint", name=op.f("uq_mails_fingerprint")),
        sqlite_autoincrement=True,
    )
    for name in ("thread_id", "message_id_hash", "address_hash", "indexed_at"):
        op.create_index(op.f(f"ix_mails_{name}"), "mails", [name])
    op.create_table(
        "mailboxes",
        sa.Column("address", sa.Text(), nullable=False),
        sa.Column("started_at", sa.DateTime(timezone=True)),
        sa.Column("cursors", sa.JSON(none_as_null=True)),
        sa.PrimaryKeyConstraint("address", name=op.f("pk_mailboxes")),
    )
