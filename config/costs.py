"""`[costs]`: caps, limits for each task type, and prices that override the shipped list."""

from decimal import Decimal
from typing import Literal

from pydantic import Field, PositiveInt

from config.section import Section


class Price(Section):
    """US dollars per million tokens. Cache rates default to the input rate."""

    output: Decimal = Field(ge=0)
    input: Decimal = Field(ge=0)
    cache_read: Decimal | None = Field(default=None, ge=0)
    cache_write: Decimal | None = Field(default=None, ge=0)
    cache_write_1h: Decimal | None = Field(default=None, ge=0)
    batch_factor: Decimal = Field(default=Decimal("0.5"), ge=0)
    off_peak_factor: Decimal = Field(default=Decimal(1), ge=0)


class TaskLimits(Section):
    effort: Literal["low", "medium", "high", "xhigh", "max"]
    max_tokens: PositiveInt


class Costs(Section):
    ticket_cap_usd: Decimal = Field(default=Decimal(1), ge=0, le=1_000_000)
    daily_cap_usd: Decimal | None = Field(default=None, ge=0, le=1_000_000)
    step_down_at: Decimal = Field(default=Decimal("0.8"), gt=0, le=1)
    tasks: dict[Literal["lookup", "chat", "reasoning", "verify", "batch"], TaskLimits] = Field(
        default_factory=dict
    )
    prices: dict[str, Price] = Field(default_factory=dict)
