from datetime import timedelta

import pytest
from alembic.autogenerate import compare_metadata
from alembic.runtime.migration import MigrationContext
from sqlalchemy import select, update

from agent.state import Sender
from models.queue import leases
from models.tables import metadata
from models.tables.base import utcnow
from models.tables.tickets import tickets
from models.tickets.intake import IncomingMessage, store_message

MESSAGE = IncomingMessage("api", "t", "m", "Hello", Sender("C001", None, "verified"))


def test_the_migrations_make_the_declared_tables(database):
    with database.autocommit() as tx:
        assert compare_metadata(MigrationContext.configure(tx.connection), metadata) == []


def test_a_failed_transaction_leaves_nothing(database):
    with pytest.raises(ZeroDivisionError), database.begin() as tx:
        store_message(tx, MESSAGE)
        raise ZeroDivisionError
    with database.autocommit() as tx:
        assert tx.execute(select(tickets)).all() == []


def test_lease_has_one_holder_and_an_expired_holder_cannot_write(database):
    with database.begin() as tx:
        ticket_id = store_message(tx, MESSAGE).ticket_id
        first, _ = leases.claim_row(tx, tickets, ticket_id)
        assert leases.claim_row(tx, tickets, ticket_id) is None
        tx.execute(update(tickets).values(leases.get_due_values(utcnow() - timedelta(seconds=1))))
    with database.begin() as tx:
        leases.enqueue_overdue_rows(tx, 10)
        leases.enqueue_overdue_rows(tx, 10)
        assert [task_message.row_id for task_message in tx.task_messages] == [ticket_id]
        second, _ = leases.claim_row(tx, tickets, ticket_id)
        with pytest.raises(leases.LeaseLostError):
            leases.release_lease(tx, first, status="answered")
        leases.release_lease(tx, second, **leases.IDLE)
        leases.renew_leases(tx, [second])
        assert tx.execute(select(tickets.c.status, tickets.c.ready_at)).one() == ("queued", None)
