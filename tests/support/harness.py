"""Runs Deskhand's tasks synchronously in the test process. Not for locks, crashes or timeouts."""

import sys
from contextlib import contextmanager, suppress
from datetime import timedelta
from functools import cached_property
from uuid import uuid4

from fastapi.testclient import TestClient
from sqlalchemy import select, update

from agent.state import Sender
from connectors.broker.celery_app import TASK_FOR_TABLE
from models.queue import leases
from models.reports.traces import build_trace
from models.tables import metadata
from models.tables.base import utcnow
from models.tickets import repository as tickets
from models.tickets.intake import IncomingMessage
from services import dependencies
from services.actions.preconditions import PostponedError
from services.intake.messages import receive_message
from tasks.registry import TASKS
from web.app import create_app

MINA = Sender("C001", None, "verified")


def _clear_service_caches():
    for name, module in list(sys.modules.items()):
        if name.startswith(("services.", "connectors.broker.")) and name != "services.lease_renewal":
            for value in vars(module).values():
                if hasattr(value, "cache_clear"):
                    value.cache_clear()


@contextmanager
def open_harness():
    """Uses the settings and the database of the `configure` and `database` fixtures."""
    _clear_service_caches()
    try:
        yield Harness()
    finally:
        dependencies.get_database().engine.dispose()
        _clear_service_caches()


class Harness:
    @cached_property
    def http(self):
        app = create_app()
        return TestClient(app, headers={"Authorization": f"Bearer {app.state.api_key}"})

    def send_message(self, text, sender=MINA, ticket=None, **fields):
        ticket = ticket or uuid4().hex
        receive_message(IncomingMessage("api", ticket, uuid4().hex, text, sender, **fields))
        return ticket

    def list_due_tasks(self):
        with dependencies.get_database().autocommit() as tx:
            return [
                (TASK_FOR_TABLE[table.name], row_id)
                for table in leases.list_work_tables()
                for row_id in tx.execute(select(table.c.id).where(table.c.ready_at <= utcnow())).scalars()
            ]

    def run_tasks(self, *, deliver=True):
        while due := [
            (task, row_id) for task, row_id in self.list_due_tasks() if deliver or task != "deliver"
        ]:
            for task, row_id in due:
                with suppress(PostponedError):
                    TASKS[task](row_id)

    def run_delayed_tasks(self):
        """As if a day had passed."""
        with dependencies.get_database().begin() as tx:
            for table in leases.list_work_tables():
                soon = table.c.ready_at < utcnow() + timedelta(days=1)
                tx.execute(update(table).where(soon).values(ready_at=utcnow()))
        self.run_tasks()

    def receive_webhook(self, helpdesk, conversation):
        """The webhook for the last message comes, and all that follows is done."""
        assert helpdesk.send_notification(self.http, conversation).status_code == 200
        self.run_tasks()
        return conversation

    def run_query(self, query, *arguments, **options):
        with dependencies.get_database().begin() as tx:
            return query(tx, *arguments, **options)

    def list_rows(self, name):
        table = metadata.tables[name]
        with dependencies.get_database().autocommit() as tx:
            return tx.execute(select(table).order_by(*table.primary_key)).all()

    def get_ticket(self, reference):
        with dependencies.get_database().autocommit() as tx:
            return build_trace(tx, tickets.find_ticket(tx, reference))

    def run_ticket(self, text, sender=MINA, ticket=None, **fields):
        ticket = self.send_message(text, sender, ticket, **fields)
        self.run_tasks()
        return self.get_ticket(ticket)
