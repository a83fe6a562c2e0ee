"""The sync state of each helpdesk and its threads."""

from sqlalchemy import Column, Table, Text, UniqueConstraint

from models.tables.base import Id, UtcDateTime, create_counter_column, create_work_columns, metadata

# A thread that a webhook or a pull has pointed at. It is due until it has been read.
threads = Table(
    "threads",
    metadata,
    Column("id", Id, primary_key=True),
    Column("source", Text, nullable=False),
    Column("external_id", Text, nullable=False),
    Column("version", Text),
    create_counter_column("notices"),
    create_counter_column("failures"),
    Column("noticed_at", UtcDateTime, nullable=False, index=True),
    Column("queue", Text, nullable=False),
    *create_work_columns("threads"),
    UniqueConstraint("source", "external_id"),
    sqlite_autoincrement=True,
)

pulls = Table(
    "pulls",
    metadata,
    Column("source", Text, primary_key=True),
    Column("pulled_at", UtcDateTime, nullable=False),
    Column("next_at", UtcDateTime, nullable=False),
    Column("error", Text),
)
