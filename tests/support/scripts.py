"""What a scripted model sees and says, whichever API it is reached through."""

import json
from dataclasses import dataclass, field


class RequestRejectedError(Exception):
    """The real API would refuse this request."""

    def __init__(self, message, status=400):
        super().__init__(message)
        self.status = status


def require_valid(condition, message, status=400):
    if not condition:
        raise RequestRejectedError(message, status)


@dataclass
class ModelInput:
    """One request. `results` holds (tool name, content) for the whole conversation, oldest first."""

    body: dict
    tools: list
    user_texts: list
    results: list

    @property
    def model(self):
        return self.body["model"]

    def get_result(self, tool):
        return next((content for name, content in reversed(self.results) if name == tool), None)


@dataclass
class ModelTurn:
    """A model's turn. `calls` holds (tool name, arguments), with an id as an optional third item."""

    text: str = ""
    calls: list = field(default_factory=list)
    stop: str | None = None
    output_tokens: int = 100


def call_tool(tool, **arguments):
    return ModelTurn(calls=[(tool, arguments)])


def is_verification(model_input):
    return model_input.tools == ["report_verdict"]


def get_evidence(model_input):
    return json.loads(model_input.user_texts[0].partition("\n\n")[0])


def report_verdict(**reasons_by_quote):
    problems = [{"quote": quote, "reason": reason} for quote, reason in reasons_by_quote.items()]
    return call_tool("report_verdict", problems=problems)


def script_sequence(*turns):
    """A script that says each turn once, and then repeats the last. A turn may be a function of `ModelInput`."""
    remaining = list(turns)

    def script_turn(model_input):
        turn = remaining.pop(0) if len(remaining) > 1 else remaining[0]
        turn = turn(model_input) if callable(turn) else turn
        return ModelTurn(turn) if isinstance(turn, str) else turn

    return script_turn


def count_tokens(value):
    return len(json.dumps(value, ensure_ascii=False, separators=(",", ":")).encode()) // 4
