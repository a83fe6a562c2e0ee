"""What stops a write."""

import pytest

from models.queue import global_pause
from tests.connectors.helpdesks.conftest import for_helpdesks
from tests.support.http_server import Response
from tests.support.scripts import call_tool

CANCEL = "Please cancel my order ORD-1008"
CANCELS = call_tool("cancel_order", order_id="ORD-1008")


@pytest.fixture
def ask(connect, helpdesk, model):
    """Asks for a cancellation that needs no approval, with `meanwhile` run during the model call."""

    def run(meanwhile=lambda harness, talk: None, **settings):
        harness = connect(model.env() | {"DESKHAND_POLICY__AUTO_APPROVE_UP_TO": "1000000"}, **settings)
        talk = helpdesk.open_thread(CANCEL, customer_id="C004")
        model.add_script(
            CANCEL, lambda model_input: (meanwhile(harness, talk), CANCELS)[1], "Here is what I found."
        )
        return harness, harness.receive_webhook(helpdesk, talk)

    return run


def list_statuses(harness):
    return [row.status for row in harness.list_rows("actions")]


@for_helpdesks("chatwoot")
def test_in_auto_mode_the_write_is_made_and_noted(ask):
    harness, talk = ask()
    assert (list_statuses(harness), len(talk.replies)) == (["done"], 1)
    assert "ORD-1008" in talk.notes[0]


@for_helpdesks("channeltalk")
@pytest.mark.parametrize(
    "settings", [{"mode": "draft"}, {"auto_intents": ["order_status"]}, {"auto_share": 0}]
)
def test_outside_auto_mode_a_write_waits_for_approval_and_the_customer_sees_nothing(ask, settings):
    harness, talk = ask(**settings)
    assert (list_statuses(harness), talk.replies) == (["awaiting_approval"], [])


@for_helpdesks("chatwoot")
def test_a_write_that_staff_approve_is_made_although_they_have_replied(ask, helpdesk):
    harness, talk = ask(mode="draft")
    helpdesk.say(talk, "I am cancelling it for you.", "staff")
    harness.receive_webhook(helpdesk, talk)
    harness.http.post(f"/v1/actions/{harness.list_rows('actions')[0].id}/approve").raise_for_status()
    harness.run_tasks()
    assert (list_statuses(harness), talk.replies) == (["done"], [])
    assert "Deskhand has done this" in talk.notes[-1]


@for_helpdesks("chatwoot", "channeltalk")
def test_a_staff_reply_during_the_model_call_stops_the_write(ask, helpdesk):
    harness, talk = ask(lambda _, talk: helpdesk.say(talk, "Leave it with me.", "staff"))
    assert (list_statuses(harness), talk.replies, talk.notes) == (["failed"], [], [])


@for_helpdesks("chatwoot", "channeltalk")
def test_a_paused_write_goes_on_after_resume(ask):
    harness, talk = ask(lambda harness, _: harness.run_query(global_pause.pause_work, by="test"))
    harness.run_delayed_tasks()
    assert [row.started_at for row in harness.list_rows("actions")] == [None]
    harness.run_query(global_pause.resume_work)
    harness.run_tasks()
    assert (list_statuses(harness), len(talk.replies)) == (["done"], 1)


@for_helpdesks("channeltalk")
def test_a_write_waits_while_the_helpdesk_cannot_be_read(ask, helpdesk):
    harness, _ = ask(lambda *_: helpdesk.faults.append(Response({}, 503)))
    assert [row.started_at for row in harness.list_rows("actions")] == [None]
    harness.run_delayed_tasks()
    assert list_statuses(harness) == ["done"]
