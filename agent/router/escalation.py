"""Escalates a run to a higher tier. A step can repeat after a wait, so each escalation is idempotent."""

from agent.router.tiers import get_higher_tier, list_tier_models
from agent.state import TicketState
from agent.transcript import PLAYBOOK, Entry
from config.routing import DIRECT
from config.settings import Settings

_FAILED_TURNS = 2


def escalate_run(state: TicketState, tier: str, reason: str) -> None:
    state.run.tier = tier
    state.record_event(
        "routed", intent=state.run.intent, task_type=state.run.task_type, tier=tier, reason=reason
    )


def find_write_tier(tier: str, settings: Settings) -> str:
    """Return `tier` or the first above it with a model that may write, or `direct` if there is none."""
    for _ in settings.tiers:  # a shop's `escalates_to` settings may go round in a circle
        if any(each.may_write for each in list_tier_models(tier, settings)):
            return tier
        tier = get_higher_tier(tier, settings) or DIRECT
    return DIRECT


def escalate_after_tool_errors(state: TicketState, settings: Settings) -> None:
    turns = state.current_run_entries[-_FAILED_TURNS:]
    failed = [turn for turn in turns if turn.author != PLAYBOOK and any(call.error for call in turn.calls)]
    if len(failed) == _FAILED_TURNS and (tier := get_higher_tier(state.run.tier, settings)):
        escalate_run(state, tier, "repeated tool errors")
        state.append_entry(
            Entry("note", "The last tool calls failed. Read their errors before you call again.")
        )
