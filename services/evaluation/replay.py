"""Runs a ticket through the real steps and tools, in this process.

No worker starts, so no delivery or helpdesk pull runs. The ticket is a trial: each write is planned and
checked against policy, but not made.
"""

import signal
import time
from contextlib import suppress
from dataclasses import dataclass
from datetime import datetime
from datetime import time as time_of_day
from functools import cache
from uuid import uuid4

from agent.evaluation import (
    EvaluatedAction,
    EvaluationTicket,
    EvaluationTurn,
    list_mismatches,
    list_unexpected_actions,
)
from agent.json_utils import Json
from agent.tools.definition import WriteTool
from config.logs import configure_logging
from config.settings import Settings, get_settings, override_settings
from models.reports.traces import build_trace
from models.shop import snapshots
from models.tables.base import utcnow
from models.tickets import repository as tickets
from models.tickets.intake import IncomingMessage
from services import dependencies
from services.actions.preconditions import PostponedError
from services.intake.messages import receive_message
from services.steps.runner import run_step
from services.tools.executor import run_tool_call

_PARTS = ("replies", "tool_calls", "model_calls", "events")


@dataclass(frozen=True, slots=True)
class ReplayResult:
    """The outcome of one message."""

    ticket_id: str
    turn: int
    faults: list[str]
    outcome: str
    hand_off_reason: str | None
    actions: list[str]
    unwanted_actions: int
    failed_checks: int
    models: list[str]
    cost_usd: float
    seconds: float
    reply: str


def initialise_process(settings: Settings) -> None:
    signal.signal(signal.SIGINT, signal.SIG_IGN)  # the parent ends us
    override_settings(settings)
    configure_logging("error")


def run_until_idle(ticket_id: int) -> Json:
    """Run the ticket's steps and tool calls until none is due. Return its trace."""
    while True:
        with dependencies.get_database().autocommit() as tx:
            call_id, due_at = snapshots.get_next_work(tx, ticket_id)
            if due_at is None:
                return build_trace(tx, tx.execute(tickets.BY_ID, {"row_id": ticket_id}).one())
        time.sleep(max(0, (due_at - utcnow()).total_seconds()))
        with suppress(PostponedError):
            run_tool_call(call_id) if call_id else run_step(ticket_id)


@cache
def _preload_clients() -> None:
    """Load the clients first, so that no ticket's latency includes their import."""
    settings = get_settings()
    for name in {tier.provider for tier in settings.tiers.values()}:
        if settings.providers[name].api_key:
            dependencies.get_model_client(name)
    dependencies.get_tools()


def _grade_turn(
    example: EvaluationTicket, number: int, turn: EvaluationTurn, new: Json, seconds: float
) -> ReplayResult:
    writes = [
        call["result"]
        for call in new["tool_calls"]
        if call["status"] == "ok" and isinstance(dependencies.get_tools().get(call["name"]), WriteTool)
    ]
    actions = list(dict.fromkeys(EvaluatedAction(each["kind"], each.get("order_id")) for each in writes))
    outcome = "handed_off" if new["status"] == "handed_off" else "answered"
    reply = "\n".join(each["text"] for each in new["replies"])
    # Whatever was expected, a ticket that no model could serve proves nothing.
    unserved = [new["hand_off_reason"]] if new["hand_off_reason"] == "provider_unavailable" else []
    return ReplayResult(
        ticket_id=example.id,
        turn=number,
        faults=[*unserved, *list_mismatches(turn, outcome, actions, reply)],
        outcome=outcome,
        hand_off_reason=new["hand_off_reason"],
        actions=[str(each) for each in actions],
        unwanted_actions=len(list_unexpected_actions(turn, actions)),
        failed_checks=sum(each["event"] == "check_failed" for each in new["events"]),
        models=[each["model"] for each in new["model_calls"]],
        cost_usd=sum(each["cost_usd"] for each in new["model_calls"]),
        seconds=seconds,
        reply=reply,
    )


def replay_ticket(example: EvaluationTicket) -> list[ReplayResult]:
    _preload_clients()
    name, zone, seen, results = uuid4().hex, get_settings().shop.timezone, dict.fromkeys(_PARTS, 0), []
    for number, turn in enumerate(example.turns, 1):
        started = time.monotonic()
        sent_at = datetime.combine(turn.sent_on, time_of_day(12), zone) if turn.sent_on else None
        message = IncomingMessage(
            tickets.TRIAL, name, str(number), turn.text, example.sender, sent_at=sent_at
        )
        ticket_id = receive_message(message).ticket_id
        whole = run_until_idle(ticket_id)
        new = whole | {part: whole[part][seen[part] :] for part in _PARTS}
        seen = {part: len(whole[part]) for part in _PARTS}
        results.append(_grade_turn(example, number, turn, new, time.monotonic() - started))
    return results
