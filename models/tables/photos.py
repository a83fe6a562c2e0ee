"""Customers' photos. Messages and transcripts hold only their ids."""

from sqlalchemy import Column, LargeBinary, Table

from models.tables.base import Id, create_timestamp_column, metadata
from models.tables.tickets import create_ticket_key

photos = Table(
    "photos",
    metadata,
    Column("id", Id, primary_key=True),
    create_ticket_key(index=True),
    Column("jpeg", LargeBinary, nullable=False),
    create_timestamp_column(),
    sqlite_autoincrement=True,
)
