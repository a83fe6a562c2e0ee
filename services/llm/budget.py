"""Keeps a call within the ticket's and the day's cost caps, by reserving its maximum cost."""

import math
import random
from dataclasses import replace
from datetime import date, timedelta
from decimal import Decimal
from functools import lru_cache

from agent.llm.failover import DAILY_CAP, TICKET_CAP
from agent.llm.protocol import BudgetExceededError, ModelRequest, ModelThrottledError
from agent.llm.request_limits import estimate_prompt_tokens
from config.settings import get_settings
from connectors.llm.prices import get_rates
from models.db.engine import Database
from models.providers import budget
from models.providers.model_calls import to_nano
from models.tables.base import utcnow
from models.tickets.steps import Step
from services import dependencies

_MIN_OUTPUT_TOKENS = 512
_VERDICT_RESERVE = Decimal("0.02")  # the share of a cap that is kept for verifying drafts already paid for
_BATCH_RESERVATION = timedelta(hours=25)


def is_near_daily_cap() -> bool:
    costs = get_settings().costs
    if costs.daily_cap_usd is None:
        return False
    with _ensure_day_reconciled(dependencies.get_database(), budget.get_shop_date()).autocommit() as tx:
        return budget.get_spent_today(tx) >= to_nano(costs.daily_cap_usd * costs.step_down_at)


def apply_cost_caps(step: Step, request: ModelRequest, *, batch: bool = False) -> ModelRequest:
    """Return `request`, with a lower output limit if needed.

    Raises `BudgetExceededError` or `ModelThrottledError`.

    Under a daily cap, the cost is reserved until `record_model_calls` is called for the ticket.
    """
    settings, now, tokens = get_settings(), utcnow(), estimate_prompt_tokens(request)
    price = get_rates(request.tier.model, now, settings, batch=batch, prompt_tokens=tokens)
    prompt_cost = tokens * _to_nano_per_token(
        max(price.input, price.cache_write_1h if batch else price.cache_write)
    )
    output_rate = _to_nano_per_token(price.output)

    def fit_output_limit(limit: int, left: int, cap: str) -> int:
        if prompt_cost + min(limit, _MIN_OUTPUT_TOKENS) * output_rate > left:
            raise BudgetExceededError(cap)
        return min(limit, (left - prompt_cost) // output_rate) if output_rate else limit

    costs = settings.costs
    share = 1 if step.state.run.draft else 1 - _VERDICT_RESERVE
    limit = fit_output_limit(
        request.output_limit, to_nano(costs.ticket_cap_usd * share) - step.ticket.cost_nano_usd, TICKET_CAP
    )
    if costs.daily_cap_usd is not None:
        # A batch holds its money for hours, so it may not take the last of the day's.
        cap = to_nano(costs.daily_cap_usd * (costs.step_down_at if batch else share))
        lasts = _BATCH_RESERVATION if batch else timedelta(seconds=settings.limits.model_timeout_s + 10)
        with _ensure_day_reconciled(dependencies.get_database(), budget.get_shop_date()).begin() as tx:
            # A live ticket waits for other calls to end, but not for a batch.
            gone, held = budget.lock_day(tx, step.ticket.id, soon=now + 2 * lasts)
            limit = fit_output_limit(limit, cap - gone, DAILY_CAP)
            most = prompt_cost + limit * output_rate
            if gone + held + most > cap:  # calls in flight will give most of theirs back
                raise ModelThrottledError(DAILY_CAP, random.uniform(1, 5))
            budget.reserve_budget(tx, step.ticket.id, most, now + lasts)
    return replace(request, max_tokens=limit)


def _to_nano_per_token(usd_per_million: Decimal) -> int:
    return math.ceil(usd_per_million * 1000)


@lru_cache(maxsize=1)
def _ensure_day_reconciled(database: Database, _day: date) -> Database:
    """Reconcile the day's total once per process and day, and return `database`."""
    with database.begin() as tx:
        budget.reconcile_day(tx)
    return database
