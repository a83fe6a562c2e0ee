"""Runs the exact checks on a draft, which need no model."""

from collections.abc import Sequence
from typing import Annotated

from pydantic import BaseModel, StringConstraints

from agent.state import TicketState
from agent.tools.registry import ToolRegistry
from agent.validation.entities import extract_entities, normalise_characters
from agent.validation.formatting import find_markup, find_placeholder
from agent.validation.grounding import list_unknown_identifiers, list_unknown_links
from agent.validation.sources import Sources
from config.settings import Settings

MAX_REPLY_CHARS = 8000
MAX_AMOUNTS = 80
MAX_PROBLEMS = 6
MAX_PROBLEM_CHARS = 300


class Problem(BaseModel):
    quote: str
    reason: Annotated[str, StringConstraints(min_length=1)]

    def __str__(self) -> str:
        quote, reason = self.quote[:MAX_PROBLEM_CHARS], self.reason[:MAX_PROBLEM_CHARS]
        return f'"{quote}": {reason}' if quote else reason


def find_problems(text: str, state: TicketState, settings: Settings, tools: ToolRegistry) -> list[Problem]:
    """Return the invented links and identifiers, markup and reasoning in `text`."""
    if len(text) > MAX_REPLY_CHARS:
        return [Problem(quote="", reason=f"the draft has over {MAX_REPLY_CHARS} characters")]
    reply = normalise_characters(text)
    if not any(map(str.isalnum, reply)):
        return [Problem(quote="", reason="the draft is empty")]
    entities, sources = extract_entities(reply), Sources(state, settings)
    if len(entities.amounts) > MAX_AMOUNTS:
        return [Problem(quote="", reason=f"the draft has over {MAX_AMOUNTS} amounts")]
    quotes_by_reason: dict[str, Sequence[str | None]] = {
        "reasoning or tool markup": [find_markup(text, tools)],
        "a placeholder that stands for nothing": [find_placeholder(text)],
        "a link or address that is not the shop's": list_unknown_links(entities, sources),
        "an identifier that no tool result or message gives": list_unknown_identifiers(entities, sources),
    }
    return [
        Problem(quote=quote, reason=reason)
        for reason, quotes in quotes_by_reason.items()
        for quote in dict.fromkeys(quotes)
        if quote
    ][:MAX_PROBLEMS]
