"""Migrated databases, each built once and then copied, which takes a fraction of the time."""

import shutil
from functools import cache

from config.settings import Settings
from connectors.shops.builtin.sample import import_sample
from models.db.engine import Database
from models.db.migrate import migrate_database


class Databases:
    def __init__(self, new_folder, get_postgres):
        self.new_folder, self.get_postgres = new_folder, get_postgres
        self._template = cache(self._build_template)

    def _build_template(self, on_postgres, sample):
        url = self.get_postgres().new_database() if on_postgres else f"sqlite:///{self.new_folder()}/db"
        settings = Settings(home=self.new_folder(), database_url=url)
        migrate_database(database := Database(settings))
        if sample:
            import_sample(database, settings)
        database.engine.dispose()
        return database.engine.url.database

    def create_database(self, home, *, on_postgres, sample):
        """The value for DESKHAND_DATABASE_URL. SQLite's is empty, since its file goes to the usual place."""
        template = self._template(on_postgres, sample)
        if on_postgres:
            return self.get_postgres().new_database(template)
        home.mkdir(mode=0o700, exist_ok=True)
        shutil.copy(template, home / "deskhand.db")
        return ""
