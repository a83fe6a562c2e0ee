"""Applies database migrations."""

from pathlib import Path

from alembic import command
from alembic.config import Config
from alembic.runtime.migration import MigrationContext
from alembic.script import ScriptDirectory
from alembic.util import CommandError
from sqlalchemy import Connection

from config.errors import ConfigError
from models.db.engine import Database

_MIGRATION_LOCK = 0x6465736B


def create_alembic_config(connection: Connection) -> Config:
    config = Config(attributes={"connection": connection})
    config.set_main_option(
        "script_location", str(Path(__file__).parents[1] / "migrations").replace("%", "%%")
    )
    return config


def is_current(database: Database) -> bool:
    with database.autocommit() as tx:
        head = ScriptDirectory.from_config(create_alembic_config(tx.connection)).get_current_head()
        return MigrationContext.configure(tx.connection).get_current_revision() == head


def migrate_database(database: Database) -> None:
    """Upgrade to the latest revision in one transaction. Safe to call from several processes at once."""
    if is_current(database):
        return
    with database.begin() as tx:
        if not database.is_sqlite:
            tx.connection.exec_driver_sql("SET LOCAL statement_timeout = 0")
            tx.connection.exec_driver_sql(f"SELECT pg_advisory_xact_lock({_MIGRATION_LOCK})")
        try:
            command.upgrade(create_alembic_config(tx.connection), "head")
        except CommandError as error:
            raise ConfigError(
                f"The database was written by a newer Deskhand; upgrade this one. {error}"
            ) from None
