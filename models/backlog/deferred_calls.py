"""Stores the model call that a backlog ticket has deferred."""

from dataclasses import dataclass
from datetime import datetime

from sqlalchemy import bindparam, select, update

from agent.json_utils import Json
from agent.router.tiers import CandidateModel
from config.providers import Tier
from config.settings import Settings
from models.backlog.rows import UPDATE
from models.backlog.states import ACTIVE, DEFERRED, NO_CALL
from models.db.engine import AnyRow, Transaction
from models.queue import names
from models.tables.backlog import backlog_rows as rows
from models.tables.backlog import backlog_runs as runs
from models.tables.tickets import tickets
from models.tickets import repository as ticket_rows

_OF_TICKET = (
    select(
        *rows.c["id", "state", "deferred_at_entry", "call", "answer", "batch_tries"],
        *runs.c["status", "tickets_left", "max_cost_nano_usd", "started_at", "due_at", "live_since"],
    )
    .join_from(rows, runs)
    .where(rows.c.ticket_id == bindparam("ticket"))
)
_COST_NOW = select(tickets.c.cost_nano_usd).where(tickets.c.id == rows.c.ticket_id).scalar_subquery()
_SAVE = (
    update(rows)
    .where(rows.c.id == bindparam("row_id"))
    .values(saved_nano_usd=rows.c.saved_nano_usd + _COST_NOW - bindparam("before"))
)


@dataclass(frozen=True, slots=True)
class DeferredCall:
    """`call` identifies the model, as `serialise_call` returns it. `request` is set for a batch."""

    state: str
    call: Json
    reserved_nano_usd: int
    request: str | None = None
    not_before: datetime | None = None


def serialise_call(candidate: CandidateModel, intent: str, prefix_id: str) -> Json:
    model = {"tier": candidate.name, "provider": candidate.tier.provider, "model": candidate.tier.model}
    return model | {
        "may_write": candidate.may_write,
        "is_verifier": candidate.is_verifier,
        "intent": intent,
        "prefix": prefix_id,
    }


def get_call_model(call: Json, settings: Settings) -> CandidateModel:
    """Return the model that `call` was made with, even if its tier has since changed."""
    tier = settings.tiers.get(call["tier"])
    if tier is None or (tier.provider, tier.model) != (call["provider"], call["model"]):
        tier = Tier(provider=call["provider"], model=call["model"])
    return CandidateModel(call["tier"], tier, call["may_write"], call.get("is_verifier", False))


def find_open_row(tx: Transaction, ticket_id: int) -> AnyRow | None:
    """Return the ticket's unfinished backlog row, joined with its run, or None."""
    found = tx.execute(_OF_TICKET, {"ticket": ticket_id}).all()
    return next((row for row in found if row.state in (ACTIVE, *DEFERRED)), None)


def defer_call(
    tx: Transaction, row_id: int, ticket: AnyRow, held: DeferredCall, at_entry: int, tries: int
) -> None:
    call = {"call": held.call, "request": held.request, "answer": None, "batch_tries": tries}
    wait = {"state": held.state, "deferred_at_entry": at_entry, "not_before": held.not_before}
    money = {"cost_nano_usd": ticket.cost_nano_usd, "reserved_nano_usd": held.reserved_nano_usd}
    tx.execute(UPDATE, {"row_id": row_id} | call | wait | money)


def clear_deferred_call(tx: Transaction, row_id: int) -> None:
    tx.execute(UPDATE, {"row_id": row_id, "state": ACTIVE, **NO_CALL})


def record_off_peak_saving(tx: Transaction, row_id: int, ticket: AnyRow) -> None:
    """Add the call's cost to the row's saving, which equals it at half price."""
    tx.execute(_SAVE, {"row_id": row_id, "before": ticket.cost_nano_usd})


def move_to_live_queue(tx: Transaction, ticket_id: int) -> None:
    tx.execute(ticket_rows.UPDATE, {"row_id": ticket_id, "queue": names.STEPS})
