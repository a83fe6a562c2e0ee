"""Two robots cannot talk for ever."""

from datetime import timedelta

from sqlalchemy import update

from agent.state import Sender
from models.queue import names
from models.tables.base import utcnow
from models.tables.tickets import tickets

ROBOT = Sender(None, "mina@example.com", "claimed")
QUESTION = "Where is my order ORD-1001?"


def get_outcome(ticket):
    return ticket["hand_off_reason"], len(ticket["replies"])


def test_auto_responder_is_notified_once_and_then_ignored(harness, configure):
    configure(DESKHAND_LIMITS__REPLIES_PER_TICKET="2")
    outcomes = [get_outcome(harness.run_ticket(QUESTION, ticket="loop")) for _ in range(5)]
    assert outcomes == [(None, 1), (None, 2), ("reply_cap", 3), ("reply_cap", 3), ("reply_cap", 3)]


def test_auto_responder_that_opens_new_tickets_is_notified_once(harness, configure, database):
    configure(DESKHAND_LIMITS__DAILY_TICKETS_PER_SENDER="2")
    opened = [harness.run_ticket(QUESTION, ROBOT) for _ in range(4)]
    assert list(map(get_outcome, opened)) == [(None, 1), (None, 1), ("sender_cap", 1), ("sender_cap", 0)]
    assert "handed_off" in [event["event"] for event in opened[-1]["events"]]
    assert get_outcome(harness.run_ticket(QUESTION)) == (None, 1), (
        "signed in, she is not held to a forger's count"
    )
    assert get_outcome(harness.run_ticket(QUESTION, ROBOT, ticket=opened[0]["ticket_id"])) == (None, 2)
    assert get_outcome(harness.run_ticket(QUESTION, ROBOT, queue=names.BACKLOG_STEPS)) == (None, 1)
    with database.begin() as tx:
        tx.execute(update(tickets).values(created_at=utcnow() - timedelta(hours=25)))
    assert get_outcome(harness.run_ticket(QUESTION, ROBOT)) == (None, 1)


def test_an_overlong_message_from_any_source_goes_to_a_person_in_its_language(harness):
    ticket = harness.run_ticket("배송 언제 와요? " * 6000)
    assert get_outcome(ticket) == ("message_too_long", 1)
    assert not ticket["replies"][0]["text"].isascii()
