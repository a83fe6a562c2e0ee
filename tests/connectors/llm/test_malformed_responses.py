"""Any field of a response can be wrong, repeated, missing or hostile."""

import copy
import json

import pytest
from hypothesis import given
from hypothesis import strategies as st
from pydantic_core import to_json

from agent.json_utils import sanitise_value
from agent.llm.protocol import ModelError, Usage
from connectors.llm import anthropic_messages, chat_completions
from connectors.llm.responses import parse_safely
from tests.support import anthropic_api, chat_api
from tests.support.http_server import Response
from tests.support.model_harness import list_models_called
from tests.support.model_requests import build_request
from tests.support.scripts import ModelTurn, call_tool

SAY = ModelTurn("One moment.", [("list_orders", {"limit": 1})])
SAMPLES = {
    anthropic_messages: anthropic_api.answer(
        anthropic_messages.render_request(build_request("anthropic")), SAY
    ),
    chat_completions: chat_api.answer(
        chat_completions.render_request(build_request("deepseek"), "deepseek"), SAY
    ),
}
MISSING, REPEATED = object(), object()
ODD = [None, True, -1, 10**30, 1.5, float("nan"), "", " ", "\x00\ud800", '{"a": 1e999}', [], {}, [None], [[]]]
ANY_JSON = st.recursive(
    st.sampled_from(ODD) | st.text(max_size=5),
    lambda inner: (
        st.lists(inner, max_size=3) | st.dictionaries(st.sampled_from(["type", "text", "id"]), inner)
    ),
    max_leaves=6,
)


def list_paths(value):
    keys = value if isinstance(value, dict) else range(len(value)) if isinstance(value, list) else ()
    return [path for key in keys for path in [(key,), *((key, *rest) for rest in list_paths(value[key]))]]


def replace_field(message, path, value):
    parent = message = copy.deepcopy(message)
    for key in path[:-1]:
        parent = parent[key]
    if value is MISSING:
        del parent[path[-1]]
    elif value is not REPEATED:
        parent[path[-1]] = value
    elif isinstance(parent, list):
        parent.append(parent[path[-1]])
    return message


def assert_harmless(connector, message):
    try:
        answer = parse_safely(message, connector.parse_body)
    except ModelError:
        return
    assert answer.stop in ("finished", "cut_off", "refused", "unusable")
    assert isinstance(answer.text, str)
    assert all(isinstance(each.id, str) and isinstance(each.name, str) for each in answer.calls)
    assert all(0 <= tokens <= 6_000_000 for tokens in (answer.usage.prompt, answer.usage.output))
    stored = sanitise_value([answer.payload, [each.arguments for each in answer.calls]])
    assert to_json(json.loads(json.dumps(stored, allow_nan=False)))


@pytest.mark.parametrize("connector", SAMPLES)
def test_parser_tolerates_one_malformed_field(connector):
    for path in list_paths(SAMPLES[connector]):
        for value in [*ODD, MISSING, REPEATED]:
            assert_harmless(connector, replace_field(SAMPLES[connector], path, value))


@pytest.mark.parametrize("connector", SAMPLES)
@given(data=st.data())
def test_parser_tolerates_multiple_malformed_fields(connector, data):
    message = SAMPLES[connector]
    for _ in range(3):
        message = replace_field(message, data.draw(st.sampled_from(list_paths(message))), data.draw(ANY_JSON))
    assert_harmless(connector, message)


@pytest.mark.parametrize(
    ("connector", "usage"),
    [
        (anthropic_messages, {"input_tokens": 1000, "cache_read_input_tokens": 9000}),
        (chat_completions, {"prompt_tokens": 10_000, "prompt_cache_hit_tokens": 9000}),
        (chat_completions, {"prompt_tokens": 10_000, "prompt_tokens_details": {"cached_tokens": 9000}}),
    ],
)
def test_cached_tokens_are_counted_once(connector, usage):
    assert connector.parse_body(SAMPLES[connector] | {"usage": usage}).usage == Usage(1000, 0, 9000)


def script_altered_response(api, model_turn, change):
    def script_turn(model_input):
        message = api.answer(model_input.body, model_turn)
        change(message)
        return Response(message)

    return script_turn


@pytest.mark.parametrize("tier", ["sonnet", "deepseek"])
def test_bad_calls_come_back_as_errors_in_a_history_that_the_provider_accepts(create_harness, model, tier):
    deep = json.loads('{"a":' * 400 + "1" + "}" * 400)
    calls = [
        ("list_orders", {}, "same"),
        ("list_orders", {}, "same"),
        ("list_orders", {}, None),
        ("search_faq", {"query": float("nan")}, "a.b:c"),
        ("search_faq", deep, "x" * 300),
        ("search_faq", {"query": "x" * 100_000}),
        ("search_faq", "[1]"),
        (None, {}),
    ]
    model.add_script("Hello", ModelTurn(" \n", calls), call_tool("list_orders"), "How can I help?")
    ticket = create_harness(routing__pin=tier, routing__prefetch=False).run_ticket("Hello")
    errors = [content.get("error") for _, content in model.seen[1].results]
    assert errors == [None] * 3 + ["bad_arguments"] * 4 + ["unknown_tool"]
    assert (ticket["status"], model.rejections) == ("answered", [])


@pytest.mark.parametrize(
    "change",
    [
        lambda message: message["content"][0].update(signature="damaged"),
        lambda message: message["content"].insert(0, message["content"][0]),
        lambda message: message["content"].append({"type": "hologram"}),
    ],
)
def test_a_turn_that_cannot_be_replayed_is_sent_again_in_neutral_form(create_harness, model, change):
    model.add_script(
        "Hello",
        script_altered_response(anthropic_api, call_tool("list_orders"), change),
        call_tool("list_orders"),
        "Hi.",
    )
    ticket = create_harness("anthropic", routing__pin="sonnet").run_ticket("Hello")
    assert [outcome for _, outcome in list_models_called(ticket)] == [
        "finished",
        "http_400",
        "finished",
        "finished",
    ]
    assert ticket["status"] == "answered"


@pytest.mark.parametrize("stop", ["max_tokens", "schema_enforcement_failed"])
def test_truncated_call_is_not_run_and_the_retry_has_a_higher_token_limit(create_harness, model, stop):
    model.add_script("Hello", ModelTurn(calls=[("list_orders", {})], stop=stop), "Hi.")
    ticket = create_harness(routing__pin="sonnet", routing__prefetch=False).run_ticket("Hello")
    assert (ticket["status"], ticket["tool_calls"]) == ("answered", [])
    assert model.seen[1].body["max_tokens"] > model.seen[0].body["max_tokens"]


def test_an_answer_without_usage_is_charged_at_an_estimate(create_harness, model):
    model.add_script(
        "Hello",
        script_altered_response(anthropic_api, ModelTurn("Hi."), lambda message: message.pop("usage")),
    )
    ticket = create_harness(routing__pin="sonnet").run_ticket("Hello")
    assert ticket["status"] == "answered"
    assert 0.001 < ticket["cost_usd"] < 0.05
