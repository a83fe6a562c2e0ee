"""Parses responses from either API, validating every field."""

import json
import math
from collections.abc import Callable
from contextlib import closing
from typing import Any

import httpx2
from pydantic_core import to_json

from agent.json_utils import Json
from agent.llm.protocol import ModelResponse, ProposedCall, TransientModelError
from agent.transcript import ToolCall

MAX_RESPONSE_BYTES = 2_000_000
MAX_ARGUMENT_CHARACTERS = 50_000
MAX_NESTING = 20
_MAX_TOKENS = 2_000_000
_CALL_MARKUP = ("DSML", "<tool_call>", "<function_calls>")


def serialise_result(call: ToolCall) -> str:
    assert call.result is not None, "a step runs only once every call has its result"
    return to_json(call.result.content).decode()


def parse_response(response: httpx2.Response, parse_body: Callable[[Json], ModelResponse]) -> ModelResponse:
    """Raise `TransientModelError` for a 200 whose body is blank, an error, or too long."""
    body = bytearray()
    try:
        with closing(response):
            for chunk in response.iter_bytes():
                body += chunk
                if len(body) > MAX_RESPONSE_BYTES:
                    raise TransientModelError("malformed_response")
        message = json.loads(body)
    except ValueError, RecursionError:
        raise TransientModelError("malformed_response") from None
    return parse_safely(message, parse_body)


def parse_safely(message: Any, parse_body: Callable[[Json], ModelResponse]) -> ModelResponse:
    """Parse `message`, raising only `ModelError` whatever it contains."""
    try:
        return parse_body(message)
    except LookupError, TypeError, AttributeError, RecursionError:
        raise TransientModelError("malformed_response") from None


def get_token_count(usage: object, *path: str) -> int:
    for name in path:
        usage = usage.get(name) if isinstance(usage, dict) else None
    return min(max(usage, 0), _MAX_TOKENS) if type(usage) is int else 0


def validate_stop(stop: Any, text: str, *, lacks_calls: bool) -> Any:
    """Return `unusable` if the model attempted a tool call but returned only text."""
    if stop == "finished" and (lacks_calls or any(markup in text for markup in _CALL_MARKUP)):
        return "unusable"
    return stop or "unusable"


def parse_proposed_call(call_id: object, name: object, arguments: object) -> ProposedCall:
    usable = _is_storable(arguments) and len(str(arguments)) <= MAX_ARGUMENT_CHARACTERS
    return ProposedCall(
        call_id if isinstance(call_id, str) else "",
        name if isinstance(name, str) else "",
        arguments if usable else None,
    )


def filter_replayable(payload: Json) -> Json:
    """Return `payload` if it can be stored. Otherwise return {}, and the turn is replayed in neutral form."""
    return payload if _is_storable(payload, MAX_NESTING + 3) else {}


def _is_storable(value: object, levels: int = MAX_NESTING) -> bool:
    """Return False for NaN or deep nesting, which Python parses but Postgres and the providers reject."""
    if isinstance(value, dict | list):
        items = value.values() if isinstance(value, dict) else value
        return levels > 0 and all(_is_storable(item, levels - 1) for item in items)
    return not isinstance(value, float) or math.isfinite(value)
