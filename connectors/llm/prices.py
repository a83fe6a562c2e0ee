"""Computes the cost of model calls."""

from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass
from datetime import UTC, datetime
from decimal import Decimal
from functools import lru_cache

from genai_prices.data_snapshot import get_snapshot
from genai_prices.types import ModelPrice, TieredPrices

from agent.llm.protocol import Usage
from config.costs import Price
from config.errors import ConfigError
from config.settings import Settings
from connectors.llm.model_ids import normalise_model_id

_US_ONLY_FACTOR = Decimal("1.1")
_DEEPSEEK_PEAK_HOURS_UTC = (range(1, 4), range(6, 10))


@dataclass(frozen=True, slots=True)
class Rates:
    """US dollars per million tokens."""

    input: Decimal
    output: Decimal
    cache_read: Decimal
    cache_write: Decimal
    cache_write_1h: Decimal

    def compute_cost_usd(self, usage: Usage) -> Decimal:
        total = (
            usage.input * self.input
            + usage.output * self.output
            + usage.cache_read * self.cache_read
            + (usage.cache_write - usage.cache_write_1h) * self.cache_write
            + usage.cache_write_1h * self.cache_write_1h
        )
        return (total * _US_ONLY_FACTOR if usage.us_only else total).scaleb(-6)


def compute_cost_usd(
    model: str, usage: Usage, at: datetime, settings: Settings, *, batch: bool = False
) -> Decimal:
    return get_rates(model, at, settings, batch=batch, prompt_tokens=usage.prompt).compute_cost_usd(usage)


def get_rates(
    model: str, at: datetime, settings: Settings, *, batch: bool = False, prompt_tokens: int = 0
) -> Rates:
    """Return the rates of `model` at the time `at`. Some are higher above a number of `prompt_tokens`."""
    if price := settings.costs.prices.get(model):
        factor = (price.batch_factor if batch else 1) * (1 if get_peak_end(at) else price.off_peak_factor)
        return _build_rates(lambda name: _get_configured_rate(price, name, Decimal(factor)))
    if {settings.providers[tier.provider].api for tier in settings.tiers.values() if tier.model == model} == {
        "local"
    }:
        return _build_rates(lambda _name: Decimal(0))
    at = at.astimezone(UTC).replace(second=0, microsecond=0)
    if normalise_model_id(model).startswith("deepseek") and not get_peak_end(at):
        at = at.replace(hour=12)  # the price list does not know that weekends are off-peak
    listed = _get_list_price(model, at, batch)
    return _build_rates(lambda name: _get_rate_for_length(getattr(listed, f"{name}_mtok"), prompt_tokens))


def get_peak_end(at: datetime) -> datetime | None:
    """Return when DeepSeek's peak hours end, or None if `at` is off-peak."""
    at = at.astimezone(UTC)
    for hours in _DEEPSEEK_PEAK_HOURS_UTC:
        if at.weekday() < 5 and at.hour in hours:
            return at.replace(hour=hours.stop, minute=0, second=0, microsecond=0)
    return None


@lru_cache(maxsize=256)
def _get_list_price(model: str, minute: datetime, batch: bool) -> ModelPrice:
    """An id with a vendor prefix has OpenRouter's price if it is listed there, and otherwise the vendor's."""
    lookups = [(model.removeprefix("openrouter/"), "openrouter")] if "/" in model else []
    for name, provider_id in (*lookups, (model, None), (normalise_model_id(model), None)):
        with suppress(LookupError):
            _, info = get_snapshot().find_provider_model(name, None, provider_id, None)
            price = info.get_prices(minute, {"processing": "batch"} if batch else None)
            if price.input_mtok is not None and price.output_mtok is not None:
                return price
    raise ConfigError(f'No price for model {model!r}. Add one under [costs.prices."{model}"].')


def _build_rates(rate: Callable[[str], Decimal | None]) -> Rates:
    def get_first_rate(*names: str) -> Decimal:
        return next(found for name in names if (found := rate(name)) is not None)

    return Rates(
        input=get_first_rate("input"),
        output=get_first_rate("output"),
        cache_read=get_first_rate("cache_read", "input"),
        cache_write=get_first_rate("cache_write", "input"),
        cache_write_1h=get_first_rate("cache_write_1h", "cache_write", "input"),
    )


def _get_configured_rate(price: Price, name: str, factor: Decimal) -> Decimal | None:
    rate: Decimal | None = getattr(price, name)
    return rate and rate * factor


def _get_rate_for_length(rate: Decimal | TieredPrices | None, prompt_tokens: int) -> Decimal | None:
    if not isinstance(rate, TieredPrices):
        return rate
    return next((tier.price for tier in reversed(rate.tiers) if prompt_tokens > tier.start), rate.base)
