"""What is masked before storage, and what a provider is shown."""

import json

import pytest
from hypothesis import given
from hypothesis import strategies as st

from agent.llm.request_builder import build_conversation
from agent.masking.addresses import extract_area
from agent.masking.placeholders import Placeholders
from agent.masking.secrets import CARD, RESIDENT, mask_data
from agent.transcript import Entry
from agent.validation.entities import extract_entities
from tests.support.states import ADDRESS, append_calls, append_message, build_order, create_state


@pytest.mark.parametrize(
    ("number", "mask"),
    [
        ("4111111111111111", CARD),
        ("4111-1111-1111-1111", CARD),
        ("5555 5555 5555 4444", CARD),
        ("5555 - 5555 - 5555 - 4444", CARD),
        ("4111.1111.1111.1111", CARD),
        ("4111\u00a01111\n1111\u20131111", CARD),
        ("４１１１１１１１１１１１１１１１", CARD),
        ("3782 822463 10005", CARD),
        ("30569309025904", CARD),
        ("9410-1234-5678-9010", CARD),
        ("900101-1234567", RESIDENT),
        ("9001011234567", RESIDENT),
        ("050315 - 4234567", RESIDENT),
        ("850505-5123456", RESIDENT),
    ],
)
def test_secret_is_masked_at_any_position(number, mask):
    for frame in ("{}", "번호는{}입니다", "ORD-1001 {} 12/27", "no.{}, thanks"):
        assert mask_data(frame.format(number)) == frame.format(mask)


@pytest.mark.parametrize(
    "text",
    [
        "680012345671",
        "20260318-0000012",
        "2026031812345678",
        "112-1234567-1234567",
        "1Z999AA10123456784",
        "010-1234-5678, 1,250,000원",
    ],
)
def test_other_numbers_are_kept(text):
    assert mask_data(text) == text


def test_a_mistyped_card_number_is_masked_too():
    assert mask_data("my card is 4111 1111 1111 1112") == f"my card is {CARD}"


def test_a_result_keeps_its_ids_and_loses_its_secrets():
    kept = {"tracking_number": "9001011234567", "news": "9001011234567 left", "jpeg": b"4111111111111111"}
    assert mask_data(kept) == kept
    result = {"card_id": 4111111111111111, "paid": "5555555555554444", "notes": ["RRN 900101-1234567"]}
    assert mask_data(result) == {"card_id": CARD, "paid": CARD, "notes": [f"RRN {RESIDENT}"]}


@pytest.mark.parametrize(
    ("address", "area"),
    [
        (ADDRESS, "서울특별시 마포구"),
        ("(13529) 경기도 성남시 분당구 예시로 166", "경기도 성남시 분당구"),
        ("부산 해운대구 보기길 34", "부산 해운대구"),
        ("예시로 12 101동", ""),
        ("56 Example-ro, Yongsan-gu, Seoul", "Yongsan-gu, Seoul"),
        ("Alex Morgan, 943 Maple Drive, Suite 356, Chicago, IL 60621, USA", "Chicago, IL, USA"),
        ("Rose Cottage, High Street, Oxford OX1 4AP", "Oxford"),
        ("12 Main St Springfield", ""),
        ({"address1": "763 Broadway", "city": "Philadelphia", "zip": "19122"}, "Philadelphia"),
    ],
)
def test_an_address_is_cut_to_its_area(address, area):
    assert extract_area(address) == area


CONTACTS = [
    "mina.kim+shop@example.co.kr",
    "010-1234-5678",
    "01012345678",
    "02)123-4567",
    "+82 10 1234 5678",
    "(415) 555-0132",
    "415.555.0132",
    "+1 (415) 555-0132",
    "07700 900123",
]


@pytest.mark.parametrize("contact", [*CONTACTS, "4155550132"])
def test_a_contact_is_hidden_and_restored(contact):
    placeholders, text = Placeholders(), f"ORD-1001, 680012345671, 2026-03-18. 연락처는 {contact}입니다."
    hidden = placeholders.mask_text(text)
    assert hidden == text.replace(contact, "[email_1]" if "@" in contact else "[phone_1]")
    assert placeholders.restore_values({"note": [hidden]}) == {"note": [text]}


def test_quoted_address_stays_masked_in_later_turns():
    state = append_calls(
        create_state("Where does it go?"), "get_order_status", build_order("ORD-1", "shipping")
    )
    state.append_entry(Entry("agent", f"It goes to {ADDRESS}."))
    append_message(state, "Thanks")
    entries, placeholders = build_conversation(state)
    assert entries[2].text == "It goes to [address_1: 서울특별시 마포구]."
    assert placeholders.restore_values("[address_1]") == ADDRESS
    state.entries.append(Entry("summary", f"It goes to {ADDRESS}.", run=1))
    assert "예시로" not in str(build_conversation(state)[0])


@given(st.lists(st.tuples(st.booleans(), st.sampled_from(CONTACTS)), max_size=8))
def test_what_was_shown_never_changes_as_the_conversation_grows(turns):
    state, before = create_state("Hello"), []
    for is_message, contact in turns:
        if is_message:
            append_message(state, f"Use {contact} please")
        else:
            append_calls(state, "own_tool", {"note": contact, "address": f"{ADDRESS} {contact}"}, to=contact)
        shown = build_conversation(state)[0]
        assert shown[: len(before)] == before
        assert contact not in json.dumps([(each.text, str(each.calls)) for each in shown])
        before = shown


@pytest.mark.timeout(120)
def test_masking_handles_long_messages():
    """A quadratic pattern would need minutes for each."""
    for unit in ("1", "1 ", "a", "a.", "a@", "1-", "1만", " ", "4111 ", "+1(", "one "):
        text = unit * (50_000 // len(unit))
        assert "@" in Placeholders().mask_text(mask_data(f"{text} @"))
        assert len(extract_entities(text).days) == 0
