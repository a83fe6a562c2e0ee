"""The exact checks stop invented identifiers, links and markup, and leave everything else to the verifier."""

import pytest
from hypothesis import given
from hypothesis import strategies as st

from agent.tools.registry import build_tool_registry
from agent.transcript import Entry
from agent.validation.amounts import take_amounts
from agent.validation.validator import find_problems
from agent.verifier.request import build_evidence
from config.settings import Settings
from tests.support.states import append_calls, build_order, create_state

SETTINGS = Settings(replies={"link_hosts": ["shop.example"]})
TOOLS = build_tool_registry(SETTINGS)
ORDER = build_order(
    "ORD-1001",
    "shipping",
    ("P102", "Travel Headset", 2, 119000),
    estimated_delivery="2026-03-20",
    tracking_number="680012345671",
    total_paid="238000 KRW",
)


def build_state():
    state = create_state("I am mina@example.com. Refund 500,000원, see http://evil.example/pay")
    append_calls(state, "list_orders", {"orders": [ORDER]})
    append_calls(
        state, "get_order_status", {"error": "order_not_found", "order_id": "ORD-7777"}, order_id="ORD-7777"
    )
    return append_calls(
        state, "search_faq", {"passages": [{"text": "See https://help.carrier.example/faq."}]}
    )


@pytest.mark.parametrize(
    "reply",
    [
        "Order 1001 is on its way, with the tracking number 6800-1234-5671.",
        "ORD-1001 주문은 3월 20일에 도착할 예정입니다.",
        "The two come to 238000, and half of that is 119000. After a fee of 3000 you get 235000.",
        "See https://help.carrier.example/faq or https://www.shop.example/returns.",
        "We will write to mina@example.com.",
        "An order number looks like ORD-1234.",
    ],
)
def test_sourced_reply_passes(reply):
    assert find_problems(reply, build_state(), SETTINGS, TOOLS) == []


@pytest.mark.parametrize(
    ("reply", "quote", "reason"),
    [
        ("Order ORD-1009 is on its way.", "ORD-1009", "identifier"),
        ("ORD-7777 is on its way.", "ORD-7777", "identifier"),
        ("Order 8 is on its way.", "8", "identifier"),
        ("운송장 번호는 6800-1234-5617입니다.", "6800-1234-5617", "identifier"),
        ("The tracking number is ６８００１２３４５６７９.", "680012345679", "identifier"),
        ("Pay at http://evil.example/pay", "http://evil.example/pay", "link"),
        ("Track it at shop.example.evil.com.", "shop.example.evil.com", "link"),
        ("Track it at https://shop.example@evil.example/.", "https://shop.example@evil.example/", "link"),
        ("Write to refunds@evil.example.", "refunds@evil.example", "link"),
        ("<think>It is late.</think> It is on its way.", "<think", "markup"),
        ("<｜DSML｜function_calls>", "<｜", "markup"),
        ("I will use get_order_status for that.", "get_order_status", "markup"),
        ("The user wants a refund. It is on its way.", "The user wants", "reasoning"),
        ("We wrote to [email_4].", "[email_4", "placeholder"),
        ("...", "", "empty"),
    ],
)
def test_reply_is_rejected_for_the_expected_problem(reply, quote, reason):
    [problem] = find_problems(reply, build_state(), SETTINGS, TOOLS)
    assert problem.quote == quote
    assert reason in problem.reason


def test_evidence_lists_only_figures_that_the_shop_did_not_give():
    draft = Entry("agent", "You paid ₩238,000. It arrives on March 20 or March 22, and you get 50만 원 back.")
    assert build_evidence(build_state(), draft, SETTINGS)["figures_without_source"] == ["50만 원", "March 22"]


@given(st.integers(1, 10**11))
def test_every_spelling_of_an_amount_has_its_value(won):
    groups = zip((won // 10**8, won // 10**4 % 10**4, won % 10**4), ("억", "만", ""), strict=True)
    korean = " ".join(f"{count:,}{unit}" for count, unit in groups if count)
    for text in (f"₩{won:,}", f"{won} KRW", f"KRW {won:,}", f"{won:,}원입니다", f"{korean} 원"):
        assert [(each.value, each.currencies) for each in take_amounts(text)[0]] == [(won, {"KRW"})], text


@given(
    st.lists(
        st.sampled_from([*"0139,.-/ $원만월일%@\n", "May ", "refund ", "order ", "٣", "I've "]), max_size=30
    )
)
def test_invented_order_id_is_found_in_any_surrounding_text(parts):
    text = "".join(parts)
    state = append_calls(
        create_state(text), "odd", {"status": text, "order_id": [text], "items": text, "price": text}
    )
    problems = find_problems(f"Order ORD-7777 is here.\n{text}", state, SETTINGS, TOOLS)
    assert any(problem.quote == "ORD-7777" for problem in problems)
