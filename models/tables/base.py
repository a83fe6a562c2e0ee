"""Column types, and the columns that every work table has."""

from datetime import UTC, datetime
from typing import Any

from sqlalchemy import (
    JSON,
    BigInteger,
    Column,
    DateTime,
    Dialect,
    Index,
    Integer,
    MetaData,
    TypeDecorator,
    text,
)
from sqlalchemy.schema import SchemaItem

metadata = MetaData(
    naming_convention={
        "ix": "ix_%(table_name)s_%(column_0_N_name)s",
        "uq": "uq_%(table_name)s_%(column_0_N_name)s",
        "fk": "fk_%(table_name)s_%(column_0_name)s",
        "pk": "pk_%(table_name)s",
    }
)

Id = BigInteger().with_variant(Integer, "sqlite")
Document = JSON(none_as_null=True)


def utcnow() -> datetime:
    return datetime.now(UTC)


class UtcDateTime(TypeDecorator[datetime]):
    """A UTC timestamp. SQLite stores no time zone, so it is restored on reading."""

    impl = DateTime(timezone=True)
    cache_ok = True

    def process_bind_param(self, value: datetime | None, dialect: Dialect) -> datetime | None:
        return value and value.astimezone(UTC)

    def process_result_value(self, value: datetime | None, dialect: Dialect) -> datetime | None:
        return value.replace(tzinfo=UTC) if value and not value.tzinfo else value


def create_timestamp_column() -> Column[Any]:
    return Column("created_at", UtcDateTime, nullable=False, default=utcnow)


def create_counter_column(name: str) -> Column[int]:
    return Column(name, BigInteger, nullable=False, server_default="0")


def create_partial_index(name: str, *columns: str, where: str, unique: bool = False) -> Index:
    return Index(name, *columns, unique=unique, postgresql_where=text(where), sqlite_where=text(where))


def create_work_columns(table: str) -> list[SchemaItem]:
    """Return the lease columns; see `models/queue/leases.py`. The table also needs `id` and `queue`."""
    return [
        Column("ready_at", UtcDateTime),
        Column("resend_at", UtcDateTime),
        create_counter_column("fencing_token"),
        create_counter_column("attempts"),
        create_partial_index(f"ix_{table}_overdue", "resend_at", where="resend_at IS NOT NULL"),
    ]
