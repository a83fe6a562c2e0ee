"""OAuth tokens, shared by all workers."""

from sqlalchemy import Column, Table, Text

from models.tables.base import UtcDateTime, metadata

tokens = Table(
    "oauth_tokens",
    metadata,
    Column("name", Text, primary_key=True),
    Column("access_token", Text),
    Column("refresh_token", Text),
    Column("renew_at", UtcDateTime),
    Column("expires_at", UtcDateTime),
    Column("renewing_until", UtcDateTime),
)
