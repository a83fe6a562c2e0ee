"""What is sent: breakpoints, effort, photos, and a history that any provider accepts."""

import base64
from contextlib import ExitStack

import pytest
from hypothesis import given
from hypothesis import strategies as st

from agent.llm.request_limits import apply_task_limits
from agent.transcript import Entry, ToolCall, ToolResult
from config.providers import Provider
from connectors.llm import anthropic_messages, chat_completions
from connectors.llm.client_pool import CALLS_PER_CLIENT, ClientPool
from connectors.llm.providers import create_model_client
from tests.support import anthropic_api, chat_api, pictures
from tests.support.model_harness import list_models_called, list_writer_calls
from tests.support.model_requests import MODELS, build_request
from tests.support.model_server import ModelServer
from tests.support.scripts import call_tool

PHOTO = {"media_type": "image/png", "data": base64.b64encode(b"\x89PNG\r\n\x1a\n").decode()}


def get_accepted_body(asked):
    provider = asked.tier.provider
    if provider == "anthropic":
        return anthropic_api.accept(anthropic_messages.render_request(asked))
    return chat_api.accept(chat_completions.render_request(asked, provider))


TEXT = st.sampled_from(["", " \n", "Hello", "주문 🙂"])
TURNS = st.lists(
    st.tuples(st.sampled_from(["customer", "agent", "note"]), TEXT, st.integers(0, 3)), max_size=8
)


@pytest.mark.parametrize("provider", MODELS)
@given(turns=TURNS)
def test_any_neutral_history_is_accepted_with_all_its_results(provider, turns):
    def calls(turn, count):
        return tuple(
            ToolCall(f"c{turn}_{n}", "list_orders", {}, ToolResult({"error": "x"}, n == 1))
            for n in range(count)
        )

    entries = [
        Entry(role, text, calls(turn, count if role == "agent" else 0))
        for turn, (role, text, count) in enumerate(turns)
    ]
    model_input = get_accepted_body(
        build_request(provider, Entry("customer", "Hi"), *entries, Entry("customer", "Well?"))
    )
    assert len(model_input.results) == sum(len(entry.calls) for entry in entries)


def test_gemini_gets_a_placeholder_signature_on_a_foreign_call():
    calls = tuple(ToolCall(name, "list_orders", {}, ToolResult({})) for name in "ab")
    body = chat_completions.render_request(build_request("openai", Entry("agent", calls=calls)), "gemini")
    assert ["extra_content" in each for each in body["messages"][1]["tool_calls"]] == [True, False]


def test_an_openai_organisation_is_not_sent_to_other_hosts(monkeypatch):
    monkeypatch.setenv("OPENAI_ORG_ID", "org-secret")
    client = create_model_client(Provider(base_url="http://127.0.0.1:1", api_key="key"), 1).client
    assert "org-secret" not in client.default_headers.values()


def test_effort_and_output_limit_follow_the_task_type(settings):
    def body(provider, task_type, **tier):
        return get_accepted_body(apply_task_limits(build_request(provider, **tier), task_type, settings)).body

    lookup, reasoning = body("anthropic", "lookup"), body("anthropic", "reasoning")
    assert (lookup["output_config"], lookup["max_tokens"]) == ({"effort": "low"}, 2048)
    assert (reasoning["output_config"], reasoning["max_tokens"]) == ({"effort": "high"}, 8192)
    assert body("anthropic", "reasoning", max_tokens=1000)["max_tokens"] == 1000
    assert body("deepseek", "lookup")["reasoning_effort"] == "low"
    assert "reasoning_effort" not in body("deepseek", "lookup", params={"thinking": {"type": "disabled"}})
    assert body("openai", "chat")["reasoning_effort"] == "none"
    old_haiku = apply_task_limits(build_request("anthropic", model="claude-haiku-4-5"), "chat", settings)
    assert "output_config" not in anthropic_messages.render_request(old_haiku)


def test_one_task_type_can_be_changed_alone(configure):
    tasks = configure(DESKHAND_COSTS__TASKS__CHAT__EFFORT="low").costs.tasks
    assert (tasks["chat"].effort, tasks["chat"].max_tokens, tasks["reasoning"].effort) == (
        "low",
        4096,
        "high",
    )


def test_prefix_and_history_are_cached(create_harness, model):
    model.caches = ModelServer.new_caches()
    model.add_script("first", call_tool("list_orders"), "Hi.")
    harness = create_harness(routing__pin="sonnet")
    cold, warm = list_writer_calls(harness.run_ticket("I am the first"))
    harness.advance_clock(86_400)  # the prefix holds no date
    (other,) = list_writer_calls(harness.run_ticket("저는 두 번째예요"))
    assert cold["cache_read_tokens"] == 0
    assert warm["cache_read_tokens"] == cold["cache_write_tokens"]
    assert 512 < other["cache_read_tokens"] < cold["cache_write_tokens"]
    assert other["cost_usd"] < cold["cost_usd"]


def test_deepseek_finds_the_shared_prefix_by_itself(create_harness, model):
    model.caches = ModelServer.new_caches()
    harness = create_harness(routing__pin="deepseek")
    reads = [harness.run_ticket(f"Hello {name}")["model_calls"][0]["cache_read_tokens"] for name in "ABC"]
    assert reads[:2] == [0, 0]
    assert reads[2] > 512


def test_a_batch_caches_only_its_prefix_and_for_an_hour():
    cache = ModelServer.new_caches()[anthropic_api]
    usage = cache.usage(anthropic_messages.render_request(build_request("anthropic"), batch=True))
    assert usage["cache_creation"]["ephemeral_1h_input_tokens"] == usage["cache_creation_input_tokens"] > 0
    assert usage["input_tokens"] > 0


@pytest.mark.parametrize("provider", MODELS)
@pytest.mark.parametrize("sees_images", [True, False])
def test_a_photo_is_an_image_or_a_line_of_text(provider, sees_images):
    entry = Entry("customer", "", attachments=(PHOTO | {"name": "crack.png"},))
    body = str(get_accepted_body(build_request(provider, entry, sees_images=sees_images)).body)
    assert (PHOTO["data"] in body, "cannot see" in body) == (sees_images, not sees_images)


def test_a_stored_photo_reaches_the_model_and_one_that_is_refused_is_left_out(create_harness, model):
    harness = create_harness("anthropic", routing__pin="sonnet")
    harness.run_ticket("It came cracked", attachments=[{"jpeg": pictures.create_picture(kind="JPEG")}])
    assert "'type': 'image'" in str(model.seen[0].body)
    ticket = harness.run_ticket("It came cracked", attachments=[{"jpeg": b"damaged on disk"}])
    assert list_models_called(ticket) == [("sonnet", "http_400"), ("sonnet", "finished")]
    assert "cannot see" in str(model.seen[-1].user_texts)


def test_another_client_is_opened_only_when_the_first_is_full():
    lanes = ClientPool(object)
    with ExitStack() as calls:
        clients = [calls.enter_context(lanes.acquire_client()) for _ in range(CALLS_PER_CLIENT + 1)]
    assert (len(set(clients[:-1])), len(set(clients))) == (1, 2)
    with lanes.acquire_client() as client:
        assert client is clients[0]
