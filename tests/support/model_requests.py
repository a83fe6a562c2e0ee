"""Requests and provider answers for tests of the connectors."""

from agent.llm.protocol import ModelRequest, PromptPrefix
from agent.transcript import Entry
from config.providers import Tier
from tests.support.http_server import Response

TOOL = {"name": "list_orders", "description": "Lists orders.", "input_schema": {"type": "object"}}
PREFIX = PromptPrefix("test", "You answer for a shop. " * 200, [TOOL])
MODELS = {"anthropic": "claude-sonnet-5-6", "deepseek": "deepseek-flash", "openai": "gpt-6-luna"}


def build_request(provider, *entries, **tier):
    params = {"reasoning_effort": "none"} if provider == "openai" else {}
    tier = Tier(**{"provider": provider, "model": MODELS[provider], "params": params, **tier})
    return ModelRequest(tier, PREFIX, list(entries) or [Entry("customer", "Hello")])


def build_failure(status, message="No.", retry_after=None, **fields):
    headers = {} if retry_after is None else {"retry-after": retry_after}
    return Response({"type": "error", "error": {"message": message, **fields}}, status, headers)
