"""Compacts the older turns of a long conversation into a summary.

Nothing is deleted. A summary is an additional entry whose `run` is the last run that it covers. Runs are
compacted whole, so a call is never separated from its result.
"""

from dataclasses import dataclass

from pydantic_core import to_json

from agent.decisions import Continue, StepDecision
from agent.json_utils import truncate_middle
from agent.outcomes import hand_off
from agent.state import TicketState
from agent.transcript import PLAYBOOK, Entry
from config.settings import Settings

MAX_SUMMARY_CHARS = 2000
OVERFLOW = "overflow"
# The longest text or result that is shown after a run's first overflow, and after its second.
_OVERFLOW_TEXT_LIMITS = (8000, 1500)


@dataclass(frozen=True, slots=True)
class TranscriptParts:
    folded: list[Entry]
    summary: str
    verbatim: list[Entry]


@dataclass(frozen=True, slots=True)
class Compaction:
    """The entries to merge into the existing `summary`."""

    summary: str
    entries: list[Entry]
    last_run: int


def split_transcript(state: TicketState) -> TranscriptParts:
    summary = next((entry for entry in reversed(state.entries) if entry.role == "summary"), None)
    if summary is None:
        return TranscriptParts([], "", state.entries)
    said = [entry for entry in state.entries if entry.role != "summary"]
    folded = [entry for entry in said if entry.run <= summary.run]
    return TranscriptParts(folded, summary.text, said[len(folded) :])


def _plan_compaction(state: TicketState, keep_turns: int) -> Compaction:
    """Select the answered runs before the last `keep_turns`. Unanswered messages are never compacted."""
    now = split_transcript(state)
    last_entries = {entry.run: entry for entry in now.verbatim}
    answered = [run for run, entry in last_entries.items() if entry.is_reply and run < state.run.number]
    last_run = max(
        [*answered[: max(0, len(answered) - keep_turns)], *(e.run for e in now.folded)], default=-1
    )
    return Compaction(now.summary, [entry for entry in now.verbatim if entry.run <= last_run], last_run)


def get_due_compaction(state: TicketState, settings: Settings) -> Compaction | None:
    """Return a compaction if the older turns exceed `context.compact_after_tokens`.

    Only before a run's first model call, because a thinking block's signature covers everything before it.
    """
    if state.run.model_steps:
        return None
    fold = _plan_compaction(state, settings.context.keep_turns)
    tokens = len(to_json([(entry.text, entry.calls) for entry in fold.entries])) // 4
    return fold if tokens > settings.context.compact_after_tokens else None


def build_fallback_summary(fold: Compaction) -> str:
    """Return excerpts of the customer's messages, for use when no model writes a summary."""
    asked = [
        f"The customer wrote: {truncate_middle(entry.text, 200)}"
        for entry in fold.entries
        if entry.role == "customer"
    ]
    return "\n".join([fold.summary, *asked]).strip()


def add_summary(
    state: TicketState, fold: Compaction, text: str | None = None, author: str = PLAYBOOK
) -> StepDecision:
    state.entries.append(
        Entry(
            "summary",
            truncate_middle(text or build_fallback_summary(fold), MAX_SUMMARY_CHARS),
            run=fold.last_run,
            author=author,
        )
    )
    state.run.epoch += 1
    state.record_event("compacted", entries=len(fold.entries), author=author)
    return Continue()


def _count_overflows(state: TicketState) -> int:
    start = next(
        (n for n, entry in enumerate(state.entries) if entry.run == state.run.number), len(state.entries)
    )
    return sum(entry.role == "summary" and entry.author == OVERFLOW for entry in state.entries[start:])


def get_text_limit(state: TicketState) -> int | None:
    """Return the maximum characters per text or result after a context overflow, else None."""
    return _OVERFLOW_TEXT_LIMITS[count - 1] if (count := _count_overflows(state)) else None


def handle_context_overflow(state: TicketState) -> StepDecision:
    """Compact every answered turn and lower the text limit. Hand off once the lowest limit overflows."""
    if _count_overflows(state) == len(_OVERFLOW_TEXT_LIMITS):
        return hand_off(state, "context_overflow")
    return add_summary(state, _plan_compaction(state, keep_turns=0), author=OVERFLOW)
