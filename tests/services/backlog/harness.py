"""A backlog's chores and tasks, taken one at a time in this process, on a clock that can skip."""

import csv
from pathlib import Path

from sqlalchemy import select

from models.backlog import deferred_calls
from models.tables import base
from models.tables.backlog import batches
from models.tables.tickets import tickets, tool_calls
from services.backlog import control, reports
from services.backlog.batches import poll_batch
from services.backlog.importer import import_backlog
from services.backlog.scheduler import advance_backlogs
from services.backlog.sources import FileOptions, open_source
from services.steps.runner import run_step
from services.tools.executor import run_tool_call
from tests.support.model_harness import ModelHarness
from tests.support.servers import wait_until


def write_tickets(rows, name="tickets.csv"):
    with Path(name).open("w", encoding="utf-8", newline="") as file:
        csv.writer(file).writerows([("ticket_id", "text", "customer_id", "Created at"), *rows])
    return Path(name)


def build_questions(count, text="A question"):
    return [
        (f"T{number}", f"{text} {'abcdefghijklmnopqrstuvwxyz'[number]}", "C001") for number in range(count)
    ]


class BacklogHarness(ModelHarness):
    def __init__(self, settings, monkeypatch):
        make_live = deferred_calls.move_to_live_queue
        super().__init__(settings, monkeypatch)
        monkeypatch.setattr(
            deferred_calls, "move_to_live_queue", make_live
        )  # unlike a desk's, these tickets are in a file

    def load_rows(self, rows):
        source = open_source(write_tickets(rows), None, FileOptions())
        return import_backlog(source.rows, source.name)

    def start_run(self, rows, **terms):
        control.start_run(run_id := self.load_rows(rows), control.RunOptions(**terms))
        return run_id

    def query_rows(self, query):
        with self.database.autocommit() as tx:
            return tx.execute(query).all()

    def _list_due_ids(self, table):
        return [
            row.id for row in self.query_rows(select(table.c.id).where(table.c.ready_at <= base.utcnow()))
        ]

    def take_steps(self):
        while work := [(run_tool_call, each) for each in self._list_due_ids(tool_calls)] + [
            (run_step, each) for each in self._list_due_ids(tickets)
        ]:
            for task, row_id in work:
                task(row_id)

    def run_once(self, *, with_batches=True):
        advance_backlogs()
        self.take_steps()
        for batch_id in self._list_due_ids(batches) if with_batches else ():
            poll_batch(batch_id)

    def run_until(self, condition, skipping_s=0):
        def advance_and_check():
            self.advance_clock(skipping_s)
            self.run_once()
            return condition()

        return wait_until(advance_and_check, 30)

    def run_until_stopped(self, run_id, skipping_s=0):
        self.run_until(lambda: not reports.get_run_progress(run_id).is_active, skipping_s)
        return list(reports.iter_results(run_id))
