"""Message times, very long threads, and proof of identity."""

import time

import pytest

from agent.threads import GUEST
from connectors.helpdesks import api
from services.backlog import control, reports
from services.backlog.importer import import_backlog
from services.backlog.scheduler import advance_backlogs
from services.backlog.sources import FileOptions, open_source
from services.helpdesks import snapshots
from tests.connectors.helpdesks.conftest import for_helpdesks
from tests.support.helpdesks.chatwoot import sign_identity

DAY_S = 86_400


def run_backlog(harness, name):
    source = open_source(None, name, FileOptions())
    control.start_run(import_backlog(source.rows, source.name, name), control.RunOptions(now=True))
    advance_backlogs()
    harness.run_tasks()
    return list(reports.iter_results())


@for_helpdesks()
@pytest.mark.parametrize(("days_ago", "expected"), [(31, "awaiting_approval"), (25, "answered")])
def test_return_window_counts_to_the_message_time(connect, helpdesk, days_ago, expected):
    harness = connect()
    conversation = helpdesk.open_thread(
        "Please return order ORD-1006, I changed my mind"
    )  # delivered 41 days ago
    conversation.said[0].sent_at = time.time() - days_ago * DAY_S
    assert [row["status"] for row in run_backlog(harness, helpdesk.name)] == [expected]


@for_helpdesks()
def test_latest_messages_of_a_very_long_thread_are_read(connect, helpdesk):
    harness = connect()
    conversation = helpdesk.open_thread("hello")
    for _ in range(api.MAX_THREAD_PAGES * (20 if helpdesk.name == "chatwoot" else 100)):
        helpdesk.say(conversation, "hello")
    helpdesk.say(conversation, "Where is my order?")
    [row] = run_backlog(harness, helpdesk.name)
    assert (row["status"], row["reason"].partition(":")[0]) == ("handed_off", "message_too_long")
    assert harness.get_ticket(row["reference"])["messages"][-1]["text"] == "Where is my order?"


@for_helpdesks()
def test_overlong_message_is_handed_off_and_not_answered_in_part(connect, helpdesk):
    harness = connect({"DESKHAND_LIMITS__TEXT_CHARACTERS": "100"})
    conversation = harness.receive_webhook(
        helpdesk, helpdesk.open_thread("Where is my order?" + " " * 100 + "Cancel it.")
    )
    assert harness.get_ticket(f"{helpdesk.name}:{conversation.id}")["hand_off_reason"] == "message_too_long"


@for_helpdesks("chatwoot")
def test_chatwoot_sender_needs_a_token_for_that_conversation(connect, helpdesk):
    connect()
    conversation = helpdesk.open_thread("Where is my order?")

    def identify(attributes):
        helpdesk.get_custom_attributes = lambda _: attributes
        return snapshots.get_helpdesk("chatwoot").fetch_thread(str(conversation.id)).sender

    token = sign_identity(conversation.id, "C001")
    assert identify({}) == GUEST  # although hmac_verified is true
    for forged in (
        sign_identity(999, "C001"),
        sign_identity(conversation.id, "C001", "guess"),
        token.replace("C001", "C003"),
        7,
    ):
        assert identify({"deskhand_identity": forged}) == GUEST
    sender = identify({"deskhand_identity": token})  # after a merge, the contact's identifier is C003
    assert (sender.customer_id, sender.access) == ("C001", "verified")
