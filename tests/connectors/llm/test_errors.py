"""Every error and stop reason, through the real SDKs."""

from datetime import UTC, datetime, timedelta
from email.utils import format_datetime

import pytest

from agent.llm.protocol import (
    ContextOverflowError,
    InvalidRequestError,
    ModelError,
    ProviderAccountError,
    ProviderRejectedError,
    TransientModelError,
)
from config.providers import Provider
from connectors.llm.providers import create_model_client
from connectors.llm.responses import MAX_RESPONSE_BYTES
from tests.support.http_server import DropConnection, Response
from tests.support.model_requests import MODELS, build_failure, build_request
from tests.support.model_server import KEY, ModelServer
from tests.support.scripts import ModelTurn, script_sequence

BOTH = ["anthropic", "deepseek"]


@pytest.fixture(scope="module")
def ask():
    with ModelServer() as server:
        urls = server.env(*MODELS)
        clients = {
            name: create_model_client(
                Provider(api=name, base_url=urls[f"{name.upper()}_BASE_URL"], api_key=KEY), 30
            )
            for name in MODELS
        }

        def ask(provider, turn):
            server.default, server.seen = script_sequence(turn), []
            try:
                return clients[provider].send_request(build_request(provider))
            except ModelError as error:
                return error
            finally:
                assert len(server.seen) == 1, "the SDK must not retry by itself"

        yield ask


@pytest.mark.parametrize("provider", BOTH)
@pytest.mark.parametrize(
    ("statuses", "kind"),
    [
        ((408, 409, 429, 500, 502, 503, 504, 529), TransientModelError),
        ((401, 402, 403), ProviderAccountError),
        ((400, 422), InvalidRequestError),
        ((404,), ProviderRejectedError),
        ((413,), ContextOverflowError),
    ],
)
def test_http_status_is_classified(ask, provider, statuses, kind):
    for status in statuses:
        assert type(ask(provider, build_failure(status))) is kind
        assert type(ask(provider, Response(b"<html>\xff</html>", status))) is kind


@pytest.mark.parametrize(
    ("provider", "response", "kind"),
    [
        (
            "anthropic",
            build_failure(400, "You have reached your specified API usage limits."),
            ProviderAccountError,
        ),
        ("anthropic", build_failure(400, "Your credit balance is too low."), ProviderAccountError),
        (
            "anthropic",
            build_failure(429, details={"error_code": "enforced_spend_limit_reached"}),
            ProviderAccountError,
        ),
        (
            "anthropic",
            build_failure(429, details={"error_code": "contract_spend_limit_reached"}),
            ProviderAccountError,
        ),
        ("anthropic", build_failure(429, details={"error_code": "ramp_limit_exceeded"}), TransientModelError),
        (
            "anthropic",
            build_failure(400, "prompt is too long: 1000001 tokens > 1000000 maximum"),
            ContextOverflowError,
        ),
        ("anthropic", build_failure(400, "Invalid `signature` in `thinking` block"), InvalidRequestError),
        (
            "deepseek",
            build_failure(400, "This model's maximum context length is 1048576 tokens"),
            ContextOverflowError,
        ),
        ("deepseek", build_failure(400, "Content Exists Risk"), ProviderRejectedError),
        ("openai", build_failure(400, code="context_length_exceeded"), ContextOverflowError),
        ("openai", build_failure(429, type="insufficient_quota"), ProviderAccountError),
        ("openai", build_failure(429, code="credit_balance_exhausted"), ProviderAccountError),
        ("openai", build_failure(429, code="organization_spend_limit_exceeded"), ProviderAccountError),
        ("openai", build_failure(429, code="project_spend_limit_exceeded"), ProviderAccountError),
        ("openai", build_failure(429, code="organization_usage_limit_exceeded"), ProviderAccountError),
        ("openai", build_failure(429, code="rate_limit_exceeded"), TransientModelError),
        ("anthropic", build_failure(400, "This organization has been disabled."), ProviderAccountError),
        (
            "anthropic",
            build_failure(400, "Your organization must have data retention enabled."),
            ProviderAccountError,
        ),
        ("openai", build_failure(422, "Budget has been exceeded! Current cost: 2"), ProviderAccountError),
        ("openai", build_failure(400, type="budget_exceeded"), ProviderAccountError),
        (
            "openai",
            build_failure(400, "the request exceeds the available context size"),
            ContextOverflowError,
        ),
        ("openai", build_failure(500, type="exceed_context_size_error"), ContextOverflowError),
        (
            "openai",
            build_failure(400, "token count exceeds the maximum number of tokens allowed"),
            ContextOverflowError,
        ),
        (
            "openai",
            build_failure(403, metadata={"reasons": ["violence"], "flagged_input": "spend_limit"}),
            ProviderRejectedError,
        ),
        (
            "openai",
            build_failure(403, "Request blocked: prompt injection patterns detected"),
            ProviderRejectedError,
        ),
        ("openai", build_failure(429, code="slow_down"), TransientModelError),
    ],
)
def test_response_body_refines_the_classification(ask, provider, response, kind):
    assert type(ask(provider, response)) is kind


@pytest.mark.parametrize(
    ("header", "wait_s"),
    [("7", 7), ("0.5", 0.5), ("1e99", 86_400), ("-3", None), ("nan", None), ("soon", None), ("\xb2", None)],
)
def test_retry_after_is_read_as_seconds(ask, header, wait_s):
    assert ask("anthropic", build_failure(429, retry_after=header)).wait_s == wait_s


def test_retry_after_is_read_as_a_date(ask):
    date = format_datetime(datetime.now(UTC) + timedelta(hours=1), usegmt=True)
    assert ask("deepseek", build_failure(503, retry_after=date)).wait_s == pytest.approx(3600, abs=120)


@pytest.mark.parametrize(
    ("provider", "reason", "stop"),
    [
        ("anthropic", "end_turn", "finished"),
        ("anthropic", "stop_sequence", "finished"),
        ("anthropic", "tool_use", "unusable"),
        ("anthropic", "max_tokens", "cut_off"),
        ("anthropic", "refusal", "refused"),
        ("anthropic", "pause_turn", "unusable"),
        ("anthropic", "schema_enforcement_failed", "unusable"),
        ("anthropic", "new_next_year", "unusable"),
        ("deepseek", "stop", "finished"),
        ("deepseek", "tool_calls", "unusable"),
        ("deepseek", "length", "cut_off"),
        ("deepseek", "content_filter", "refused"),
        ("deepseek", "new_next_year", "unusable"),
    ],
)
def test_stop_reason_on_plain_text_is_classified(ask, provider, reason, stop):
    assert ask(provider, ModelTurn("Let me see.", stop=reason)).stop == stop


@pytest.mark.parametrize(
    ("provider", "reason", "kind"),
    [
        ("anthropic", "model_context_window_exceeded", ContextOverflowError),
        ("deepseek", "insufficient_system_resource", TransientModelError),
        ("deepseek", "aborted", TransientModelError),
        ("openai", "error", TransientModelError),
    ],
)
def test_an_interrupted_answer_is_an_error_that_was_billed(ask, provider, reason, kind):
    error = ask(provider, ModelTurn("Your order", stop=reason))
    assert (type(error), error.usage.output) == (kind, 100)


def test_a_call_written_as_text_is_no_reply(ask):
    assert ask("deepseek", ModelTurn('<\uff5cDSML\uff5cinvoke name="cancel_order">')).stop == "unusable"


@pytest.mark.parametrize("provider", BOTH)
@pytest.mark.parametrize(
    "body",
    [b"", b"\n\n\n", b"null", b"[]", b'{"error": {"message": "busy"}}', b'{"content": [', b"[" * 100_000],
    ids=range(7),
)
def test_a_200_that_holds_no_answer_is_retried(ask, provider, body):
    error = ask(provider, Response(body))
    assert (type(error), error.reason) == (TransientModelError, "malformed_response")


def test_blank_lines_may_precede_an_answer_but_not_without_end(ask):
    answer = b'{"choices": [{"message": {"content": "Hi"}, "finish_reason": "stop"}]}'
    assert ask("deepseek", Response(b"\n\n" + answer)).text == "Hi"
    assert ask("deepseek", Response(b"\n" * MAX_RESPONSE_BYTES + answer)).reason == "malformed_response"


@pytest.mark.parametrize("provider", BOTH)
def test_a_broken_connection_is_retried(ask, provider):
    def drop(model_input):
        raise DropConnection

    cut_short = Response(b'{"content"', headers={"content-length": 999, "connection": "close"})
    not_gzip = Response(b"{}", headers={"content-encoding": "gzip"})
    cut_short_error = Response(cut_short.body, 503, cut_short.headers)
    for turn in (drop, cut_short, not_gzip, cut_short_error):
        assert type(ask(provider, turn)) is TransientModelError
