from datetime import UTC, datetime
from decimal import Decimal

import genai_prices
import pytest
from hypothesis import HealthCheck, given
from hypothesis import settings as hypothesis_settings
from hypothesis import strategies as st

from agent.llm.protocol import Usage
from config.errors import ConfigError
from connectors.llm.prices import compute_cost_usd, get_peak_end
from workers.preflight import run_preflight

MONDAY_NOON = datetime(2027, 1, 4, 12, tzinfo=UTC)
MONDAY_PEAK = MONDAY_NOON.replace(hour=2)
SUNDAY_NIGHT = MONDAY_PEAK.replace(day=3)
USAGE = Usage(input=1000, output=100, cache_read=9000)


@pytest.mark.parametrize(
    ("model", "usage", "at", "batch", "dollars"),
    [
        ("claude-sonnet-5-6", USAGE, MONDAY_NOON, False, "0.0039"),
        ("claude-sonnet-5-6", USAGE, MONDAY_NOON, True, "0.00195"),
        ("claude-sonnet-5-6", Usage(1000, 100, 9000, us_only=True), MONDAY_NOON, False, "0.00429"),
        ("claude-opus-5-6", Usage(cache_write=3000, cache_write_1h=1000), MONDAY_NOON, False, "0.018"),
        ("claude-haiku-5-5", Usage(1000, 0, 99_000), MONDAY_NOON, False, "0.00109"),
        ("claude-haiku-5-5", Usage(1000, 0, 100_000), MONDAY_NOON, False, "0.0055"),
        ("deepseek-flash", USAGE, MONDAY_PEAK, False, "0.000474"),
        ("deepseek-flash", USAGE, MONDAY_NOON, False, "0.000237"),
        ("deepseek-flash", USAGE, SUNDAY_NIGHT, False, "0.000237"),
        ("gemini-3.8-flash", Usage(1000), MONDAY_NOON, False, "0.0015"),
        ("gemini-3.8-flash", Usage(1000), MONDAY_NOON.replace(year=2026, month=12), False, "0.00075"),
    ],
)
def test_list_prices_are_loaded(settings, model, usage, at, batch, dollars):
    assert compute_cost_usd(model, usage, at, settings, batch=batch) == Decimal(dollars)


@hypothesis_settings(suppress_health_check=[HealthCheck.function_scoped_fixture])
@given(counts=st.tuples(*[st.integers(0, 200_000)] * 4), hour=st.integers(0, 23), batch=st.booleans())
def test_costs_match_the_price_library(settings, counts, hour, batch):
    usage, at = Usage(*counts), MONDAY_NOON.replace(hour=hour)
    tokens = genai_prices.Usage(
        input_tokens=usage.prompt,
        output_tokens=usage.output,
        cache_read_tokens=usage.cache_read,
        cache_write_tokens=usage.cache_write,
    )
    context = {"processing": "batch"} if batch else None
    for tier in settings.tiers.values():
        expected = genai_prices.calc_price(
            tokens, tier.model, genai_request_timestamp=at, price_context=context
        )
        assert compute_cost_usd(tier.model, usage, at, settings, batch=batch) == expected.total_price


def test_peak_end_time_is_computed():
    assert get_peak_end(MONDAY_PEAK) == MONDAY_NOON.replace(hour=4)
    assert get_peak_end(MONDAY_NOON.replace(hour=9, minute=59)) == MONDAY_NOON.replace(hour=10)
    assert get_peak_end(MONDAY_NOON.replace(hour=4)) is get_peak_end(SUNDAY_NIGHT) is None


def test_a_configured_price_wins(configure, tmp_path):
    price = "input = 1\noutput = 10\ncache_read = 0\noff_peak_factor = 0.25"
    (tmp_path / "deskhand.toml").write_text(f'[costs.prices."claude-sonnet-5-6"]\n{price}')
    settings, usage = configure(), Usage(1000, 100, 9000, cache_write=2000, cache_write_1h=500)
    assert compute_cost_usd("claude-sonnet-5-6", usage, MONDAY_PEAK, settings) == Decimal("0.004")
    assert compute_cost_usd("claude-sonnet-5-6", usage, MONDAY_PEAK, settings, batch=True) == Decimal("0.002")
    assert compute_cost_usd("claude-sonnet-5-6", usage, MONDAY_NOON, settings) == Decimal("0.001")


def test_a_model_with_no_price_stops_start_up(configure):
    with pytest.raises(ConfigError, match=r'costs\.prices\."house-model"'):
        run_preflight(configure(ANTHROPIC_API_KEY="key", DESKHAND_TIERS__HAIKU__MODEL="house-model"))
