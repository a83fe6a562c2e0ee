"""The real steps and tools, taken one at a time in this process, on a clock that can skip a wait."""

from datetime import datetime, timedelta
from types import SimpleNamespace
from uuid import uuid4

from sqlalchemy import select, update

from agent.state import Sender
from models.backlog import deferred_calls
from models.providers import rate_limits
from models.queue import names
from models.reports.traces import build_trace
from models.tables import base
from models.tables.tickets import tickets, tool_calls
from models.tickets.intake import IncomingMessage
from services import dependencies, transactions
from services.intake.messages import receive_message
from services.llm import rate_limits as llm_rate_limits
from services.steps.runner import run_step
from services.tools.executor import run_tool_call


class ModelHarness:
    def __init__(self, settings, monkeypatch):
        self.settings, self.skipped = settings, timedelta()
        harness = self

        class Clock(datetime):
            @classmethod
            def now(cls, zone):
                return datetime.now(zone) + harness.skipped

        monkeypatch.setattr(base, "datetime", Clock)
        monkeypatch.setattr(rate_limits, "time", SimpleNamespace(time=lambda: base.utcnow().timestamp()))
        monkeypatch.setattr(transactions, "publish_messages", lambda task_messages: None)
        monkeypatch.setattr(
            deferred_calls, "move_to_live_queue", lambda tx, ticket: None
        )  # these tickets are in no file
        monkeypatch.setattr(llm_rate_limits, "_average_tokens", {})
        self.database = dependencies.get_database()

    def send_message(self, text, *, backlog=False, attachments=()):
        sender, queue = Sender("C002", None, "verified"), names.BACKLOG_STEPS if backlog else names.STEPS
        ticket = receive_message(
            IncomingMessage("api", uuid4().hex, "1", text, sender, list(attachments))
        ).ticket_id
        self.update_ticket(ticket, queue=queue)
        return ticket

    def update_ticket(self, ticket, **values):
        with self.database.begin() as tx:
            tx.execute(update(tickets).where(tickets.c.id == ticket).values(**values))

    def advance_clock(self, seconds):
        self.skipped += timedelta(seconds=seconds)

    def run_tasks(self, ticket):
        """Do what is due on the ticket. Returns the seconds until more is, or None when it has settled."""
        while True:
            with self.database.autocommit() as tx:
                due = tool_calls.c.ticket_id == ticket, tool_calls.c.ready_at.is_not(None)
                calls = tx.execute(select(tool_calls.c.id).where(*due)).scalars().all()
                ready_at = tx.execute(select(tickets.c.ready_at).where(tickets.c.id == ticket)).scalar()
            for call in calls:
                run_tool_call(call)
            if not calls:
                if ready_at is None or ready_at > base.utcnow():
                    return ready_at and (ready_at - base.utcnow()).total_seconds()
                run_step(ticket)

    def finish_ticket(self, ticket):
        """The ticket's trace once it has settled, with each wait on the way under `waits`."""
        waits = []
        while (wait := self.run_tasks(ticket)) is not None:
            waits.append(wait)
            self.advance_clock(wait)
        return self.get_trace(ticket) | {"waits": waits}

    def run_ticket(self, text, **options):
        return self.finish_ticket(self.send_message(text, **options))

    def get_trace(self, ticket):
        with self.database.autocommit() as tx:
            return build_trace(tx, tx.execute(select(tickets).where(tickets.c.id == ticket)).one())


def list_writer_calls(trace):
    return [call for call in trace["model_calls"] if not call["is_verdict"]]


def list_models_called(trace, *, with_verdicts=False):
    calls = trace["model_calls"] if with_verdicts else list_writer_calls(trace)
    return [(call["tier"], call["outcome"]) for call in calls]
