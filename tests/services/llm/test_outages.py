"""Failover, waiting and the circuit breaker."""

from contextlib import suppress
from datetime import timedelta

import pytest

from agent.llm.protocol import TransientModelError
from config.settings import get_settings
from models.providers import circuit_breaker
from models.providers.circuit_breaker import CircuitBreaker, list_provider_states
from models.tables.base import utcnow
from tests.support.model_harness import list_models_called, list_writer_calls
from tests.support.model_requests import build_failure
from tests.support.scripts import ModelTurn, call_tool

CANCEL = "Please cancel my order ORD-1004"


def by_model(**turns):
    """A script that answers by the start of the model's name."""
    return lambda model_input: next(
        turn for name, turn in turns.items() if model_input.model.startswith(name)
    )


@pytest.mark.parametrize(
    ("first", "second", "providers"),
    [
        ("sonnet", "deepseek", ("anthropic", "deepseek")),
        ("deepseek", "haiku", ("anthropic", "deepseek")),
        ("sonnet", "terra", ("anthropic", "openai")),
    ],
)
def test_a_ticket_moves_to_another_provider_and_back(create_harness, model, first, second, providers):
    foreign_id = ModelTurn(calls=[("get_customer_info", {}, "functions.get_customer_info:0")])
    model.add_script(
        "Hello", call_tool("list_orders"), build_failure(503), foreign_id, call_tool("list_orders"), "Hi."
    )
    harness = create_harness(
        *providers,
        routing__pin=first,
        routing__prefetch=False,
        tiers__deepseek__params__thinking__type="enabled",
    )
    ticket = harness.run_ticket("Hello")
    assert (
        list_models_called(ticket)
        == [(first, "finished"), (first, "http_503"), (second, "finished")] + [(first, "finished")] * 2
    )
    assert (ticket["status"], ticket["waits"], model.rejections) == ("answered", [], [])
    assert len(model.seen[-1].results) == 3


def test_read_only_fallback_cannot_write(create_harness, model):
    down = build_failure(529)
    model.add_script("Hello", down, call_tool("cancel_order", order_id="ORD-1004"), down, "Hi.")
    ticket = create_harness(routing__pin="sonnet").run_ticket("Hello")
    assert "cancel_order" in model.seen[0].tools
    assert "cancel_order" not in model.seen[1].tools
    assert (model.seen[-1].get_result("cancel_order")["error"], ticket["actions"]) == ("unknown_tool", [])


def test_a_request_for_a_write_waits_for_a_model_that_may_make_it(create_harness, model):
    model.add_script(
        "cancel",
        build_failure(529),
        build_failure(529),
        call_tool("cancel_order", order_id="ORD-1004"),
        "I have passed it on.",
    )
    ticket = create_harness().run_ticket(CANCEL)
    assert {tier for tier, _ in list_models_called(ticket)} == {"sonnet"}
    assert (ticket["status"], len(ticket["waits"])) == ("awaiting_approval", 2)


def test_backoff_grows_with_jitter_and_ends_with_a_person(create_harness, model):
    model.add_script("Hello", build_failure(500))
    harness = create_harness("anthropic", routing__pin="sonnet", limits__outage_wait_s=200)
    ticket = harness.run_ticket("Hello")
    assert (ticket["status"], ticket["hand_off_reason"]) == ("handed_off", "provider_unavailable")
    assert len(ticket["replies"]) == 1
    assert ticket["waits"][0] <= 1 < 10 < max(ticket["waits"]) <= 30
    assert len({round(wait) for wait in ticket["waits"]}) > 5
    assert 150 < sum(ticket["waits"]) <= 200


def test_retry_after_holds_for_its_own_provider_across_steps(create_harness, model):
    model.add_script(
        "Hello", build_failure(429, retry_after=100), build_failure(503), call_tool("list_orders"), "Hi."
    )
    ticket = create_harness(routing__pin="sonnet").run_ticket("Hello")
    assert [tier for tier, _ in list_models_called(ticket)] == ["sonnet", "deepseek", "deepseek", "deepseek"]
    assert sum(ticket["waits"]) <= 1


@pytest.mark.parametrize(("retry_after", "status", "calls"), [(100, "answered", 2), (3600, "handed_off", 1)])
def test_retry_after_is_waited_out_if_the_customer_can_wait(
    create_harness, model, retry_after, status, calls
):
    model.add_script("Hello", build_failure(429, retry_after=retry_after), "Hi.")
    ticket = create_harness("anthropic", routing__pin="sonnet").run_ticket("Hello")
    assert (ticket["status"], len(model.seen)) == (status, calls)
    assert all(90 < wait < 101 for wait in ticket["waits"])


def test_backlog_waits_out_a_rate_limit(create_harness, model):
    model.add_script("Hello", build_failure(429, retry_after=3600), "Hi.")
    assert (
        create_harness("anthropic", routing__pin="sonnet").run_ticket("Hello", backlog=True)["status"]
        == "answered"
    )


def test_a_stopped_account_fails_over_and_the_last_one_hands_off_at_once(create_harness, model):
    harness = create_harness(routing__pin="sonnet")
    model.default = by_model(
        claude=build_failure(400, "Your credit balance is too low"), deepseek=ModelTurn("Hi.")
    )
    assert list_models_called(harness.run_ticket("Hello")) == [
        ("sonnet", "spend_limit"),
        ("deepseek", "finished"),
    ]
    model.default = by_model(claude=build_failure(401), deepseek=build_failure(402))
    ticket = harness.run_ticket("Hello")
    assert (ticket["hand_off_reason"], ticket["waits"]) == ("provider_unavailable", [])


def test_a_refusal_goes_to_a_person_and_not_to_another_provider(create_harness, model):
    model.add_script("Hello", ModelTurn(stop="refusal"))
    ticket = create_harness(routing__pin="sonnet").run_ticket("Hello")
    assert (ticket["hand_off_reason"], list_models_called(ticket)) == (
        "model_refused",
        [("sonnet", "refused")],
    )


def test_the_breaker_spares_a_failing_provider_until_a_probe_succeeds(create_harness, model):
    harness = create_harness(routing__pin="sonnet", providers__anthropic__breaker_pause_s=600)

    def health():
        with harness.database.autocommit() as tx:
            return {each["provider"]: each["state"] for each in list_provider_states(tx, harness.settings)}

    def calls_per_ticket(tickets):
        return [len(list_writer_calls(harness.run_ticket("Hello"))) for _ in range(tickets)]

    model.default = by_model(claude=build_failure(529), deepseek=ModelTurn("Hi."))
    assert calls_per_ticket(7) == [2, 2, 2, 2, 2, 1, 1]
    assert health() == {"anthropic": "paused", "deepseek": "healthy", "openai": "no_key"}
    harness.advance_clock(600)
    assert calls_per_ticket(2) == [2, 1]
    harness.advance_clock(600)
    model.default = lambda model_input: ModelTurn("Hi.")
    assert list_models_called(harness.run_ticket("Hello")) == [("sonnet", "finished")]
    assert health()["anthropic"] == "healthy"


def test_bad_requests_do_not_open_the_breaker(create_harness, model):
    harness = create_harness("anthropic", routing__pin="sonnet", providers__anthropic__breaker_failures=1)
    model.add_script("poison", build_failure(400))
    assert harness.run_ticket("This is poison")["status"] == "handed_off"
    assert harness.run_ticket("Hello")["waits"] == []


def test_workers_share_the_breaker_and_one_of_them_probes(database, monkeypatch):
    monkeypatch.setattr(circuit_breaker, "_REFRESH_S", 0)
    workers = [CircuitBreaker(database, get_settings()) for _ in range(5)]

    def admitted():
        count = 0
        for worker in workers:
            with suppress(TransientModelError):
                worker.admit_call("anthropic")
                count += 1
        return count

    for worker in workers:
        assert admitted() == 5
        worker.record_failure("anthropic", TransientModelError("http_429", wait_s=86_400))
    assert admitted() == 0
    monkeypatch.setattr(
        circuit_breaker, "_REFRESH_S", 3600
    )  # each still believes that the probe is to be had
    later = utcnow() + timedelta(seconds=61)
    monkeypatch.setattr(circuit_breaker, "utcnow", lambda: later)
    assert admitted() == 1
    workers[0].record_success("anthropic")
    monkeypatch.setattr(circuit_breaker, "_REFRESH_S", 0)
    assert admitted() == 5
