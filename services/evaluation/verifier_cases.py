"""Loads labelled drafts, each with the ticket state in which it was written."""

import tomllib
from dataclasses import dataclass
from datetime import date, datetime, time
from pathlib import Path

from pydantic import BaseModel, Field, Json, ValidationError

from agent.state import Run, Sender, TicketState
from agent.transcript import Entry, ToolCall, ToolResult
from config.errors import InputError, format_validation_error
from config.settings import Settings


class _Call(BaseModel, extra="forbid"):
    tool: str
    arguments: Json[dict[str, object]]
    result: Json[dict[str, object]]


class _Situation(BaseModel, extra="forbid"):
    name: str
    language: str
    today: date
    messages: list[str] = Field(min_length=1)
    calls: list[_Call] = []
    true_drafts: list[str] = []
    false_drafts: list[str] = []


class _CaseFile(BaseModel, extra="forbid"):
    situations: list[_Situation] = Field(min_length=1)


@dataclass(frozen=True, slots=True)
class VerifierCase:
    situation: str
    state: TicketState
    draft: str
    is_true: bool


def _build_state(situation: _Situation, settings: Settings) -> TicketState:
    now = datetime.combine(situation.today, time(12), settings.shop.timezone)
    state = TicketState(Sender("customer", None, "verified"), Run(language=situation.language), now)
    for message in situation.messages:
        state.append_entry(Entry("customer", message, at=now))
    for index, call in enumerate(situation.calls):
        result = ToolResult(call.result, is_error="error" in call.result)
        state.append_entry(
            Entry("agent", calls=(ToolCall(f"call_{index}", call.tool, call.arguments, result),))
        )
    return state


def load_cases(path: Path, settings: Settings) -> list[VerifierCase]:
    try:
        situations = _CaseFile.model_validate(tomllib.loads(path.read_text("utf-8-sig"))).situations
    except ValidationError as error:
        raise InputError(f"{path.name}: {format_validation_error(error)}") from None
    except ValueError as error:
        raise InputError(f"{path.name} is not UTF-8 TOML: {error}") from None
    cases = [
        VerifierCase(situation.name, _build_state(situation, settings), draft, is_true)
        for situation in situations
        for is_true, drafts in ((True, situation.true_drafts), (False, situation.false_drafts))
        for draft in drafts
    ]
    if not cases:
        raise InputError(f"{path.name} has no true_drafts or false_drafts.")
    return cases
