"""No part of a message is leaked, dropped, or attributed to another order."""

from pathlib import Path

import pytest

from agent.playbook.templates import ReplyTemplates
from agent.state import Sender
from config.errors import ConflictError, InputError
from models.delivery import review
from models.privacy import customer_erasure
from services.backlog import control, reports
from services.backlog.importer import import_backlog
from services.backlog.scheduler import advance_backlogs
from services.backlog.sources import FileOptions, open_source
from tests.support.http_server import HttpServer, Response
from tests.support.scripts import call_tool, script_sequence

SAM = Sender("C004", None, "verified")
GUEST = Sender(None, None, "guest")
REQUEST = "No, it arrived broken. Please return it."


@pytest.mark.parametrize(
    ("text", "secret"),
    [
        ("The card I used for this order is 4111 1111 1111 1111", "1111"),
        ("이번 주문은 900101-1234567", "1234567"),
        ("invoice no. 5555555555554444", "4444"),
        ("Tracking: 3782 822463 10005", "822463"),
        ("송장번호 8503152345678", "2345678"),
    ],
)
def test_secret_after_an_order_label_is_never_stored_or_sent(scripted, sample_database, text, secret):
    harness = scripted()
    [message] = harness.run_ticket(text)["messages"]
    assert message["text"].endswith("number removed]") and secret not in message["text"]
    assert harness.model.seen and secret not in str(
        [model_input.user_texts for model_input in harness.model.seen]
    )


@pytest.mark.parametrize(
    "history",
    [
        "On Mon, 4 Jan 2027 at 10:00, Shop <help@example.com> wrote:\n> Your order was delivered.",
        "2027년 1월 4일 (월) 오전 10:00, Shop <help@example.com>님이 작성:\n> 배송이 완료되었습니다.",
        "-----Original Message-----\nFrom: Shop\nSent: Monday",
    ],
)
def test_request_below_a_quotation_is_read(harness, history):
    ticket = harness.run_ticket(f"Thanks!\n\n{history}\n\n{REQUEST}", SAM)
    assert ticket["intent"] == "return"
    assert ReplyTemplates("en").render_template("reply.thanks") not in ticket["replies"][0]["text"]


def test_quoted_reply_is_not_read_as_a_request(harness):
    reply = harness.run_ticket("Can I cancel order ORD-1008?", SAM, "t")["replies"][0]["text"].splitlines()[0]
    ticket = harness.run_ticket(
        f"Where is ORD-1007?\n\n-----Original Message-----\nFrom: Shop\n{reply}", SAM, "t"
    )
    assert (ticket["intent"], ticket["actions"]) == ("order_status", [])


@pytest.mark.parametrize(
    ("count", "text"), [(12, "010-1234-5678 " * 3571), (101, "hello")], ids=["long", "many"]
)
def test_joined_messages_past_the_limit_are_handed_off_whole(harness, count, text):
    for _ in range(count):
        harness.send_message(text, GUEST, "t")
    harness.run_tasks()
    ticket = harness.get_ticket("t")
    assert (ticket["hand_off_reason"], ticket["tool_calls"]) == ("message_too_long", [])
    assert [each["text"] for each in ticket["messages"]] == [text] * count


@pytest.mark.parametrize(
    ("heading", "order_id", "expected"),
    [("주문번호", "ORD-1007", []), ("Order ID", "ORD-1008", ["ORD-1008"]), ("order", "QXZ", [])],
)
def test_backlog_row_uses_its_order_column(harness, heading, order_id, expected):
    Path("t.csv").write_text(
        f"ticket_id,customer_id,{heading},text,Mood\n1,C004,{order_id},Please cancel my order.,calm"
    )
    source = open_source(Path("t.csv"), None, FileOptions())
    assert source.notices == [
        f"Columns read: ticket_id, text, customer_id, order_id ({heading}). Ignored: Mood."
    ]
    control.start_run(import_backlog(source.rows, source.name), control.RunOptions(now=True))
    advance_backlogs()
    harness.run_tasks()
    assert [row.order_id for row in harness.list_rows("actions")] == expected
    assert order_id in next(reports.iter_results())["reply"]


def test_ticket_id_that_ends_in_events_is_not_another_tickets_stream(harness):
    harness.run_ticket("Where is my order?", ticket="y")
    harness.run_ticket("Where is my order?", SAM, "y/events")
    assert harness.http.get("/v1/tickets/y%2Fevents").json()["customer_id"] == "C004"
    assert "ORD-1008" in harness.http.get("/v1/tickets/y%2Fevents/events").text
    assert "ORD-1001" in harness.http.get("/v1/tickets/y/events").text


def test_staff_text_is_sent_as_written_or_refused(harness):
    harness.run_ticket("Let me talk to a person", ticket="t")
    for secret in ("4111-1111-1111-1111", "900101-1234567"):
        with pytest.raises(InputError, match=f"ending in {secret[-4:]}"):
            harness.run_query(review.send_staff_reply, 1, f"We have {secret}", by="test")
    harness.run_query(review.send_staff_reply, 1, "Your parcel number is 6012011234567", by="test")
    assert [each["text"] for each in harness.get_ticket("t")["replies"][1:]] == [
        "Your parcel number is 6012011234567"
    ]


def test_customer_is_not_erased_until_their_refund_is_announced(scripted, sample_database):
    with HttpServer(lambda _: Response({}, receiver.status)) as receiver:
        receiver.status = 503
        harness = scripted(
            DESKHAND_WEBHOOKS__ENDPOINTS__ERP__URL=receiver.url,
            DESKHAND_WEBHOOKS__ENDPOINTS__ERP__SECRET="whsec_" + "A" * 44,
            DESKHAND_WEBHOOKS__ENDPOINTS__ERP__EVENTS='["action_done"]',
            DESKHAND_WEBHOOKS__RETRY_S="[60]",
            DESKHAND_POLICY__AUTO_APPROVE_UP_TO="500000",
        )
        harness.model.default = script_sequence(call_tool("cancel_order", order_id="ORD-1008"), "Noted.")
        harness.run_ticket("Please cancel ORD-1008", SAM)
        for status in ("pending", "failed"):
            with pytest.raises(ConflictError, match=f"action_done to webhook:erp. is {status}"):
                harness.run_query(
                    customer_erasure.erase_customer, customer_erasure.CustomerIdentity(["C004"])
                )
            harness.run_delayed_tasks()
        receiver.status = 200
        harness.run_query(review.retry_delivery, 1)
        harness.run_tasks()
        assert (
            harness.run_query(
                customer_erasure.erase_customer, customer_erasure.CustomerIdentity(["C004"])
            ).tickets
            == 1
        )
