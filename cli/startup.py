"""Prepares a command to use the database."""

from config.logs import configure_logging
from config.settings import get_settings
from models.db.engine import Database
from models.db.migrate import migrate_database
from services import dependencies


def open_database() -> Database:
    get_settings()
    configure_logging("warning")
    migrate_database(dependencies.get_database())
    return dependencies.get_database()
