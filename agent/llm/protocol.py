"""The interface between the loop and a model provider."""

from dataclasses import dataclass
from typing import Literal, Protocol

from agent.json_utils import Json
from agent.retries import RetryAfterError
from agent.transcript import Entry
from config.providers import Tier


@dataclass(frozen=True, slots=True)
class PromptPrefix:
    """The system prompt and tools. All tickets share them, and a run keeps the same ones until it ends."""

    id: str
    system: str
    tools: list[Json]


@dataclass(frozen=True, slots=True)
class ModelRequest:
    tier: Tier
    prefix: PromptPrefix
    entries: list[Entry]
    effort: str | None = None
    max_tokens: int | None = None

    @property
    def output_limit(self) -> int:
        return min(self.max_tokens or self.tier.max_tokens, self.tier.max_tokens)


@dataclass(frozen=True, slots=True)
class Usage:
    """Token counts. `input` excludes tokens read from or written to the cache."""

    input: int = 0
    output: int = 0
    cache_read: int = 0
    cache_write: int = 0
    cache_write_1h: int = 0  # the part of `cache_write` that is kept for an hour
    us_only: bool = False

    @property
    def prompt(self) -> int:
        return self.input + self.cache_read + self.cache_write


@dataclass(frozen=True, slots=True)
class ProposedCall:
    """A tool call as the model returned it, before validation."""

    id: str
    name: str
    arguments: object


@dataclass(frozen=True, slots=True)
class ModelResponse:
    stop: Literal["finished", "cut_off", "refused", "unusable"]
    text: str
    calls: list[ProposedCall]
    usage: Usage
    payload: Json


class ModelError(RetryAfterError):
    """A model call failed. `reason` is a fixed code that is safe to log; `usage` is what was billed."""

    def __init__(self, reason: str, wait_s: float | None = None, usage: Usage | None = None) -> None:
        super().__init__(reason)
        self.reason = reason
        self.wait_s = wait_s
        self.usage = usage or Usage()


class TransientModelError(ModelError):
    """The provider is busy or unreachable."""


class ModelThrottledError(TransientModelError):
    """A local rate limit or budget is exhausted. Nothing was sent; capacity is reserved in `wait_s` seconds."""


class ProviderRejectedError(ModelError):
    """This provider rejects the request, but another may accept it."""


class ProviderAccountError(ProviderRejectedError):
    """The provider rejects every request until the key, balance or spend limit is fixed."""


class InvalidRequestError(ProviderRejectedError):
    """The provider rejects the content of the request."""


class ContextOverflowError(ModelError):
    """The conversation does not fit the model's window."""


class BudgetExceededError(ModelError):
    """The call could exceed the ticket's or the day's cost cap. Nothing was sent."""


class ModelClient(Protocol):
    def send_request(self, request: ModelRequest) -> ModelResponse: ...

    def check_model(self, model: str) -> str | None:
        """Return a description of any problem with the key or `model`, with its remedy; None if both work."""
