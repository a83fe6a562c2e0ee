"""Whatever a model says, and whichever provider comes next, the transcript is one that it accepts."""

import json
from dataclasses import replace
from datetime import UTC, datetime

import pytest
from hypothesis import HealthCheck, given
from hypothesis import settings as hypothesis_settings
from hypothesis import strategies as st

from agent.llm.request_builder import build_prefix, build_request
from agent.llm.response_handler import handle_response
from agent.router.tiers import CandidateModel
from agent.state import Run, Sender, TicketState
from agent.tools.registry import build_tool_registry
from agent.transcript import Entry, ToolResult
from connectors.llm import anthropic_messages, chat_completions
from tests.support import anthropic_api, chat_api
from tests.support.scripts import ModelTurn, RequestRejectedError

ids = st.sampled_from(["a", "a", "b", "", "x:1", "call_1_0", "y" * 80])
names = st.sampled_from(["list_orders", "hand_off", "no.such", ""])
arguments = st.sampled_from([{}, {"limit": "2"}, {"x": "\x00"}, "{oops", [1]])
says = st.builds(
    ModelTurn, st.sampled_from(["", " ", "Hello."]), st.lists(st.tuples(names, arguments, ids), max_size=3)
)


@given(st.lists(st.tuples(st.sampled_from(["sonnet", "opus", "deepseek", "terra"]), says), max_size=8))
@hypothesis_settings(suppress_health_check=[HealthCheck.function_scoped_fixture])
def test_any_conversation_can_move_between_providers(settings, turns):
    tools = build_tool_registry(settings)
    prefix = build_prefix(settings, tools, may_write=True)
    state = TicketState(Sender("C001", None, "verified"), Run(), datetime.now(UTC))
    for tier_name, model_turn in turns:
        if not state.run.open:
            state.run = Run(number=state.run.number + 1, epoch=state.run.epoch + 1, open=True)
            state.append_entry(Entry("customer", "Hello"))
        tier = settings.tiers[tier_name]
        request = build_request(state, tier, prefix, settings)
        if tier.provider == "anthropic":
            api, connector, body = (
                anthropic_api,
                anthropic_messages,
                anthropic_messages.render_request(request),
            )
        else:
            api, connector, body = (
                chat_api,
                chat_completions,
                chat_completions.render_request(request, tier.provider),
            )
        model_input = api.accept(json.loads(json.dumps(body)))
        assert len(model_input.results) == sum(len(entry.calls) for entry in state.entries)
        handle_response(
            connector.parse_body(api.answer(body, model_turn)),
            CandidateModel(tier_name, tier, True),
            state,
            settings,
            tools,
        )
        finished = tuple(
            replace(each, result=each.result or ToolResult({})) for each in state.entries[-1].calls
        )
        state.entries[-1] = replace(state.entries[-1], calls=finished)


def test_the_simulator_refuses_thinking_under_a_changed_prompt():
    body = {
        "model": "claude-opus-5-6",
        "max_tokens": 9,
        "system": "A",
        "messages": [{"role": "user", "content": "Hi"}],
    }
    said = anthropic_api.answer(body, ModelTurn("Hello"))["content"]
    body["messages"] += [{"role": "assistant", "content": said}, {"role": "user", "content": "More"}]
    anthropic_api.accept(body)
    with pytest.raises(RequestRejectedError, match="bound to a different conversation"):
        anthropic_api.accept(body | {"system": "B"})
