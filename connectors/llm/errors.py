"""Classifies provider errors by how they are handled."""

import httpx2

from agent.llm.protocol import (
    ContextOverflowError,
    InvalidRequestError,
    ModelError,
    ProviderAccountError,
    ProviderRejectedError,
    TransientModelError,
)
from agent.retries import parse_retry_after

_MAX_WAIT_S = 86_400
_SPEND_LIMIT_MARKERS = (
    "spend_limit",
    "insufficient_quota",
    "credit_balance_exhausted",
    "usage_limit_exceeded",
    "credit balance is too low",
    "you have reached your specified",
    "budget_exceeded",  # LiteLLM
    "budget has been exceeded",
)
_OVERFLOW_MARKERS = (
    "prompt is too long",
    "maximum context length",
    "context_length_exceeded",
    "exceed context limit",
    "exceeds the available context size",  # llama.cpp
    "exceed_context_size_error",
    "exceeds the maximum number of tokens allowed",  # Gemini
)
_ACCOUNT_STATE_MARKERS = ("organization has been disabled", "must have data retention enabled")
# OpenRouter answers 403 when its moderation or a guardrail blocks one request.
_MODERATION_MARKERS = ("flagged_input", "requires moderation", "content_policy_violation", "request blocked:")
_ACCOUNT = {401: "bad_key", 402: "no_balance", 403: "forbidden"}


def classify_error(response: httpx2.Response) -> ModelError:
    """Search the whole body for the vendors' markers, because gateways wrap errors in different ways."""
    status, body_text = response.status_code, response.content[:4000].decode(errors="replace").lower()

    def has_marker(markers: tuple[str, ...]) -> bool:
        return any(marker in body_text for marker in markers)

    if status == 403 and has_marker(_MODERATION_MARKERS):
        return ProviderRejectedError("moderated")
    if status in _ACCOUNT:
        return ProviderAccountError(_ACCOUNT[status])
    if status in (400, 422, 429) and has_marker(_SPEND_LIMIT_MARKERS):
        return ProviderAccountError("spend_limit")
    if status == 400 and has_marker(_ACCOUNT_STATE_MARKERS):
        return ProviderAccountError("forbidden")
    if status == 413 or (status != 429 and has_marker(_OVERFLOW_MARKERS)):  # a gateway may wrap it in a 500
        return ContextOverflowError("context_overflow")
    if status in (408, 409, 429) or status >= 500:
        return TransientModelError(
            f"http_{status}", parse_retry_after(response.headers.get("retry-after"), _MAX_WAIT_S)
        )
    if "content exists risk" in body_text:
        return ProviderRejectedError("moderated")
    return (
        InvalidRequestError(f"http_{status}")
        if status in (400, 422)
        else ProviderRejectedError(f"http_{status}")
    )
