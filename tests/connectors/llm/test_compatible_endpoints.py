"""The differences of OpenAI, OpenRouter, Gemini, gateways and local servers."""

from datetime import UTC, datetime
from decimal import Decimal

import pytest

from agent.llm.protocol import ModelRequest, PromptPrefix, Usage
from agent.transcript import Entry, NativePayload
from cli.diagnostics import check_providers
from config.providers import Provider
from connectors.llm import anthropic_messages, chat_completions
from connectors.llm.prices import compute_cost_usd
from connectors.llm.providers import create_model_client, get_retirement_notice
from tests.support.http_server import HttpServer, Response
from tests.support.model_requests import TOOL, build_request
from tests.support.model_server import KEY, ModelServer

NOW = datetime(2027, 1, 4, 12, tzinfo=UTC)


def build_completion(usage=None, **message):
    return {"choices": [{"message": {"content": "Hi", **message}, "finish_reason": "stop"}], "usage": usage}


def list_findings(configure, base_url, model, api="openai"):
    settings = configure(
        DESKHAND_PROVIDERS__OTHER__BASE_URL=base_url,
        DESKHAND_PROVIDERS__OTHER__API=api,
        DESKHAND_TIERS__HAIKU__PROVIDER="other",
        DESKHAND_TIERS__HAIKU__MODEL=model,
        OTHER_API_KEY=KEY,
    )
    return [each for each in check_providers(settings) if each.subject.startswith("other")]


@pytest.mark.parametrize("has_breakpoint", [True, False])
def test_tickets_share_the_prefix_at_openai_only_with_a_breakpoint(has_breakpoint):
    tier, prefix = build_request("openai").tier, PromptPrefix("test", "You answer for a shop. " * 400, [TOOL])
    with ModelServer(caches=True) as server:
        provider = Provider(base_url=f"{server.url}/openai/v1", api_key=KEY, cache_breakpoint=has_breakpoint)
        client = create_model_client(provider, 30)
        responses = [
            client.send_request(ModelRequest(tier, prefix, [Entry("customer", text)])) for text in "ABC"
        ]
    assert [each.usage.cache_read > 2000 for each in responses] == [False, has_breakpoint, has_breakpoint]


@pytest.mark.parametrize(
    ("host", "model", "expected"),
    [
        ("api.openai.com", "gpt-6-luna", True),
        ("eu.api.openai.com", "gpt-5.6", True),
        ("api.openai.com", "gpt-5.5", False),
        ("api.openai.com", "gpt-4o", False),
        ("gateway.example.com", "gpt-6-luna", False),
    ],
)
def test_breakpoint_default_depends_on_the_host_and_model(host, model, expected):
    assert chat_completions.uses_cache_breakpoint(Provider(base_url=f"https://{host}/v1"), model) == expected


def test_openrouter_reasoning_details_are_replayed():
    details = [{"type": "reasoning.encrypted", "data": "opaque", "index": 0}]
    response = chat_completions.parse_body(build_completion(reasoning_details=details))
    entry = Entry("agent", response.text, native=NativePayload("openai", 0, response.payload))
    body = chat_completions.render_request(build_request("openai", entry), "openai")
    assert body["messages"][1]["reasoning_details"] == details


@pytest.mark.parametrize(("total_tokens", "expected"), [(900, 800), (120, 20), (None, 20)])
def test_output_includes_thinking_tokens_that_only_the_total_counts(total_tokens, expected):
    usage = {"prompt_tokens": 100, "completion_tokens": 20, "total_tokens": total_tokens}
    assert chat_completions.parse_body(build_completion(usage)).usage.output == expected


@pytest.mark.parametrize(
    "model",
    ["anthropic/claude-sonnet-5.6", "anthropic/claude-sonnet-5-6", "openrouter/anthropic/claude-sonnet-5.6"],
)
def test_model_id_with_a_vendor_prefix_has_a_price(settings, model):
    assert compute_cost_usd(model, Usage(1000, 100), NOW, settings) == Decimal("0.003")


def test_model_rules_apply_to_an_id_with_a_vendor_prefix():
    assert "retired" in get_retirement_notice("anthropic/claude-sonnet-4.5")
    tier = build_request("anthropic", model="anthropic/claude-haiku-4.5").tier
    request = ModelRequest(tier, build_request("anthropic").prefix, [Entry("customer", "Hi")], effort="low")
    assert "output_config" not in anthropic_messages.render_request(request)


def test_local_model_is_free_unless_it_has_a_configured_price(configure):
    settings = configure(
        DESKHAND_PROVIDERS__OLLAMA__BASE_URL="http://127.0.0.1:11434/v1",
        DESKHAND_TIERS__HAIKU__PROVIDER="ollama",
        DESKHAND_TIERS__HAIKU__MODEL="deepseek-r1:8b",
    )
    assert compute_cost_usd("deepseek-r1:8b", Usage(1000, 100), NOW, settings) == 0
    assert "max_tokens" in chat_completions.render_request(
        build_request("openai"), settings.providers["ollama"].api
    )
    settings = configure(DESKHAND_COSTS__PRICES='{"deepseek-r1:8b": {"input": 1, "output": 10}}')
    assert compute_cost_usd("deepseek-r1:8b", Usage(1000, 100), NOW, settings) == Decimal("0.002")


def test_doctor_accepts_an_untagged_ollama_model_and_requires_the_local_api(configure):
    listing = Response({"object": "list", "data": [{"id": "mistral:latest", "owned_by": "library"}]})
    with HttpServer(lambda _: listing) as server:
        assert [each.verdict for each in list_findings(configure, server.url, "mistral", "local")] == ["ok"]
        [finding] = list_findings(configure, server.url, "mistral")
    assert finding.verdict == "FAIL" and 'api = "local"' in finding.detail


def test_doctor_recommends_the_messages_api_for_claude_behind_a_gateway(configure):
    with HttpServer(lambda _: Response({"data": [{"id": "anthropic/claude-haiku-5.5"}]})) as server:
        ok, note = list_findings(configure, server.url, "anthropic/claude-haiku-5.5")
    assert (ok.verdict, note.verdict) == ("ok", "note") and 'api = "anthropic"' in note.detail


def test_doctor_uses_the_model_list_of_a_gateway_that_cannot_retrieve_one_model(configure):
    def handle_request(request):
        is_listing = request.path == "/v1/models"
        return Response({"data": [{"id": "claude-haiku-5-5"}]}) if is_listing else Response({}, 404)

    with HttpServer(handle_request) as server:
        for model, expected in (("claude-haiku-5-5", "ok"), ("claude-haiku-9", "FAIL")):
            assert [each.verdict for each in list_findings(configure, server.url, model, "anthropic")] == [
                expected
            ]
