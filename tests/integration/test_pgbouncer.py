"""Deskhand on Postgres behind a real PgBouncer in transaction pooling mode."""

from contextlib import ExitStack

import psycopg
import pytest

from connectors.shops.builtin.sample import import_sample
from models.db.engine import Database
from models.db.migrate import migrate_database
from tests.support.harness import open_harness
from tests.support.pgbouncer import PgBouncer

SHOW_TIMEOUTS = (
    "SELECT current_setting('statement_timeout'), current_setting('idle_in_transaction_session_timeout')"
)
COUNT_TEMPORARY_TABLES = "SELECT count(*) FROM pg_class WHERE relnamespace = pg_my_temp_schema()"


@pytest.fixture(scope="module")
def pgbouncer(postgres):
    with PgBouncer(postgres) as server:
        yield server


def read_server_sessions(url, query):
    """Return the row of `query` from each of the pool's three server connections."""
    with ExitStack() as stack:
        connections = [stack.enter_context(psycopg.connect(url)) for _ in range(3)]
        return [connection.execute(query).fetchone() for connection in connections]


def test_migration_import_and_tickets_work_through_the_postgres_pooler(pgbouncer, postgres, configure):
    url = pgbouncer.get_pooled_url(postgres.new_database())
    settings = configure(DESKHAND_DATABASE_URL=url)
    read_server_sessions(url, "SELECT 1")  # opens all server connections
    migrate_database(database := Database(settings))
    for _ in range(2):
        import_sample(database, settings)
    database.engine.dispose()
    with open_harness() as harness:
        for _ in range(7):  # psycopg prepares a statement after five executions
            assert "680012345671" in harness.run_ticket("Where is order ORD-1001?")["replies"][0]["text"]
    assert read_server_sessions(url, COUNT_TEMPORARY_TABLES) == [(0,)] * 3
    assert read_server_sessions(url, SHOW_TIMEOUTS) == [("0", "0")] * 3


@pytest.mark.parametrize("has_pooler", [True, False])
def test_postgres_transactions_have_timeouts(pgbouncer, postgres, configure, has_pooler):
    url = postgres.url("postgres")
    database = Database(configure(DESKHAND_DATABASE_URL=pgbouncer.get_pooled_url(url) if has_pooler else url))
    for _ in range(4):
        with database.begin() as tx:
            assert tx.has_pooler == has_pooler
            assert tx.connection.exec_driver_sql(SHOW_TIMEOUTS).one() == ("30s", "10s")
    database.engine.dispose()
