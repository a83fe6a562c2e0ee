"""The Message Batches API, which serves Claude at half price."""

import json
from collections.abc import Iterable, Iterator
from contextlib import closing, contextmanager
from dataclasses import dataclass
from datetime import datetime
from itertools import takewhile

import anthropic
import httpx2
from anthropic.types.messages import MessageBatch
from pydantic_core import to_json

from agent.json_utils import Json
from agent.llm.protocol import ModelRequest, PromptPrefix, ProviderRejectedError, TransientModelError
from agent.retries import parse_retry_after
from config.providers import Tier
from connectors.llm.anthropic_messages import render_request

_SHARED = ("system", "tools")
_RETRYABLE_ERRORS = ("api_error", "overloaded_error", "rate_limit_error", "timeout_error")


class BatchNotCreatedError(TransientModelError):
    """The provider rejected the call for now. After any other `TransientModelError`, the batch may exist."""


@dataclass(frozen=True, slots=True)
class Batch:
    id: str
    status: str
    size: int
    created_at: datetime


@dataclass(frozen=True, slots=True)
class BatchResult:
    """`outcome` is succeeded, errored, expired or canceled, or invalid for what would only fail again."""

    custom_id: str
    outcome: str
    message: Json | None = None


def render_conversation_body(request: ModelRequest) -> str:
    """Return the request's body without the prompt and tools, which are not stored per ticket."""
    body = render_request(request, batch=True)
    return to_json({name: value for name, value in body.items() if name not in _SHARED}).decode()


def render_shared_body(tier: Tier, prefix: PromptPrefix) -> bytes:
    body = render_request(ModelRequest(tier, prefix, []), batch=True)
    return to_json({name: body[name] for name in _SHARED if name in body})


def _parse_batch(found: MessageBatch) -> Batch:
    size = sum(count for _, count in found.request_counts if isinstance(count, int))
    return Batch(found.id, found.processing_status, size, found.created_at)


def _parse_result(line: str) -> BatchResult:
    found = json.loads(line)
    result, custom_id = found["result"], str(found["custom_id"])
    if result["type"] == "errored" and result["error"]["error"]["type"] not in _RETRYABLE_ERRORS:
        return BatchResult(custom_id, "invalid")
    return BatchResult(custom_id, str(result["type"])[:20], result.get("message"))


def _iter_lines(response: httpx2.Response) -> Iterator[bytes]:
    """Split at newlines only.

    `iter_lines` also splits at characters that JSON leaves unescaped, such as U+2028.
    """
    rest = b""
    for chunk in response.iter_bytes():
        *whole, rest = (rest + chunk).split(b"\n")
        yield from whole
    yield rest


@contextmanager
def _translate_errors() -> Iterator[None]:
    try:
        yield
    except anthropic.APIStatusError as error:
        status, wait = error.status_code, error.response.headers.get("retry-after", "")
        if status in (429, 529) and "spend_limit" not in (error.error_code or ""):
            raise BatchNotCreatedError(f"http_{status}", parse_retry_after(wait, max_seconds=600)) from None
        if status in (408, 409) or (status >= 500 and status != 501):
            raise TransientModelError(f"http_{status}") from None
        raise ProviderRejectedError(f"http_{status}") from None
    except anthropic.APIConnectionError, httpx2.RequestError, TimeoutError:
        raise TransientModelError("unreachable") from None
    except anthropic.AnthropicError, ValueError, LookupError, TypeError, AttributeError:
        raise TransientModelError("malformed_response") from None


class MessageBatches:
    """Every method raises `ModelError`. The client must not retry: a repeated `create` is billed twice."""

    def __init__(self, client: anthropic.Anthropic) -> None:
        self._client, self._batches = client, client.messages.batches

    def create_batch(self, requests: Iterable[tuple[str, bytes, str]]) -> str:
        """Join each request's id, shared body and conversation body without parsing them.

        Return the batch's id.
        """
        items = b",".join(
            b'{"custom_id":"%b","params":%b,%b}' % (custom_id.encode(), shared[:-1], rest.encode()[1:])
            for custom_id, shared, rest in requests
        )
        with _translate_errors():
            body = b'{"requests":[%b]}' % items
            return _parse_batch(
                self._client.post("/v1/messages/batches", cast_to=MessageBatch, content=body)
            ).id

    def get_batch(self, batch_id: str) -> Batch:
        with _translate_errors():
            return _parse_batch(self._batches.retrieve(batch_id))

    def cancel_batch(self, batch_id: str) -> None:
        with _translate_errors():
            self._batches.cancel(batch_id)

    def list_batches_since(self, timestamp: datetime) -> list[Batch]:
        with _translate_errors():
            newest_first = map(_parse_batch, self._batches.list(limit=100))
            return list(takewhile(lambda batch: batch.created_at >= timestamp, newest_first))

    def iter_results(self, batch_id: str) -> Iterator[BatchResult]:
        # From the configured address and not `results_url`, so that the key goes nowhere else.
        path = f"/v1/messages/batches/{batch_id}/results"
        with (
            _translate_errors(),
            closing(self._client.get(path, cast_to=httpx2.Response, stream=True)) as response,
        ):
            yield from (_parse_result(line.decode()) for line in _iter_lines(response) if line.strip())
