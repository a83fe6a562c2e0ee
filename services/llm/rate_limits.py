"""Keeps model calls within a provider's request and token limits."""

from dataclasses import dataclass

from agent.llm.protocol import ModelRequest, ModelThrottledError, Usage
from agent.llm.request_limits import estimate_prompt_tokens
from config.settings import get_settings
from models.providers import rate_limits
from models.providers.rate_limits import RateLimit
from services import dependencies

# Due work is enqueued once a second, so a smaller burst would leave part of the limit unused.
_BURST_S = 2
_INITIAL_OUTPUT_ESTIMATE = 300
# What calls have lately taken from each token bucket. Only the provider can count, or knows what is cached.
_average_tokens: dict[str, float] = {}


@dataclass(frozen=True, slots=True)
class TokenReservation:
    """The token estimates that were acquired for a call, before its usage was known."""

    tokens: RateLimit
    output: RateLimit
    estimates: dict[RateLimit, float]
    counts_cache_reads: bool

    def compute_corrections(self, usage: Usage) -> dict[RateLimit, float]:
        """Return each bucket's actual usage less its estimate. The values may be negative."""
        prompt = usage.prompt if self.counts_cache_reads else usage.prompt - usage.cache_read
        extra = {}
        for limit, used in ((self.output, usage.output), (self.tokens, prompt + usage.output)):
            if limit.per_minute:
                extra[limit] = used - self.estimates[limit]
                if used:
                    _average_tokens[limit.bucket] = 0.8 * _average_tokens.get(limit.bucket, used) + 0.2 * used
        return extra


def reserve_capacity(request: ModelRequest, *, live: bool) -> TokenReservation:
    """Acquire the provider's request and token capacity, or raise `ModelThrottledError`."""
    name = request.tier.provider
    provider = get_settings().providers[name]
    tokens = _create_limit(f"{name}:tokens", provider.tokens_per_minute)
    output = _create_limit(f"{name}:output", provider.output_tokens_per_minute)
    estimates: dict[RateLimit, float] = {
        _create_limit(f"{name}:requests", provider.requests_per_minute): 1,
        output: _average_tokens.get(output.bucket, _INITIAL_OUTPUT_ESTIMATE),
    }
    if tokens.per_minute:
        estimates[tokens] = _average_tokens.get(tokens.bucket) or estimate_prompt_tokens(request)
    if wait_s := rate_limits.acquire_capacities(dependencies.get_database(), estimates, live=live):
        raise ModelThrottledError("rate_limit", wait_s)
    return TokenReservation(tokens, output, estimates, counts_cache_reads=provider.api != "anthropic")


def _create_limit(bucket: str, per_minute: int | None) -> RateLimit:
    """Reduce the rate by the burst size, so that no 60-second window exceeds `per_minute`."""
    return RateLimit(f"model:{bucket}", per_minute and per_minute * 60 / (60 + _BURST_S), _BURST_S)
