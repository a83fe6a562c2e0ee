"""The index of a mailbox. It holds hashes and positions only: text and addresses stay on the mail server."""

from sqlalchemy import BigInteger, Column, Table, Text

from models.tables.base import Document, Id, UtcDateTime, metadata

mails = Table(
    "mails",
    metadata,
    Column("id", Id, primary_key=True),
    Column("fingerprint", Text, nullable=False, unique=True),
    Column("thread_id", Text, nullable=False, index=True),
    Column("kind", Text, nullable=False),
    Column("message_id_hash", Text, nullable=False, index=True),
    Column("address_hash", Text, nullable=False, index=True),
    Column("subject_hash", Text),
    # `uid` is valid only while its folder has this `generation`, which includes the UIDVALIDITY.
    Column("generation", Text),
    Column("uid", BigInteger),
    Column("send_state", Text),  # of Deskhand's own replies: sending, unknown or sent
    Column("received_at", UtcDateTime, nullable=False),
    Column("indexed_at", UtcDateTime, nullable=False, index=True),
    sqlite_autoincrement=True,
)

mailboxes = Table(
    "mailboxes",
    metadata,
    Column("address", Text, primary_key=True),
    Column("started_at", UtcDateTime),  # older mail is answered only by a backlog run
    Column("cursors", Document),  # the next UID to index, by generation
)
