from datetime import timedelta

import pytest
from sqlalchemy import select, update

from connectors.broker.publisher import get_queue_length
from models.queue import leases
from models.tables.base import utcnow
from models.tables.outbox import outbox
from models.tables.tickets import tickets
from models.tickets import transcripts
from services.maintenance import sweeper
from services.steps.runner import run_step
from tests.chaos.external_services import SECRET
from tests.support.http_server import HttpServer, Response

QUESTION = "Where is my order ORD-1001?"


def expire_leases(database, **values):
    """As if every lease had run out."""
    past = leases.get_due_values(utcnow() - timedelta(seconds=1))
    with database.begin() as tx:
        tx.execute(update(tickets).where(tickets.c.ready_at.is_not(None)).values(past | values))


def crash_until_handed_off(harness, database, reference):
    for _ in range(10):
        with pytest.raises(MemoryError):
            run_step(harness.list_due_tasks()[0][1])
        expire_leases(database)
        sweeper.enqueue_overdue_work()
        if harness.get_ticket(reference)["status"] == "handed_off":
            return


def raise_memory_error(*_):
    raise MemoryError


def test_a_ticket_that_cannot_even_be_loaded_reaches_a_person_and_can_be_retried(harness, database, command):
    harness.run_ticket(QUESTION, ticket="poison")
    harness.send_message("Where is my order ORD-1002?", ticket="poison")
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(transcripts, "load_transcripts", raise_memory_error)
        crash_until_handed_off(harness, database, "poison")
    ticket = harness.get_ticket("poison")
    assert (ticket["hand_off_reason"], len(ticket["replies"])) == ("too_many_attempts", 2)
    assert "ticket poison  too_many_attempts" in command("failed", "list").output

    assert command("failed", "retry", "--all").output == "Queued 1 of 1 for the workers.\n"
    harness.run_tasks()
    ticket = harness.get_ticket("poison")
    assert (ticket["status"], len(ticket["replies"])) == ("answered", 3)
    assert "ORD-1002" in ticket["replies"][-1]["text"]
    assert "ORD-1001" not in ticket["replies"][-1]["text"]
    assert command("failed", "list").output == "Nothing has failed.\n"


def test_a_retry_reads_the_question_again_and_is_made_once(harness, database, command):
    harness.send_message(QUESTION, ticket="unlucky")
    expire_leases(database, attempts=5)
    harness.run_tasks()
    assert harness.get_ticket("unlucky")["hand_off_reason"] == "too_many_attempts"
    assert [command("failed", "retry", "unlucky").exit_code for _ in range(2)] == [0, 1]
    harness.run_tasks()
    assert ["680012345671" in reply["text"] for reply in harness.get_ticket("unlucky")["replies"]] == [
        False,
        True,
    ]


def test_a_customer_who_asked_for_a_person_is_not_taken_back(harness, command):
    harness.run_ticket("상담원 연결해 주세요", ticket="human")
    assert command("failed", "list").output == "Nothing has failed.\n"
    assert "it has not failed" in command("failed", "retry", "human").output


def test_abandoned_delivery_is_retried_under_its_id(harness, database, configure, command):
    ids = []

    def receive(request):
        ids.append(request.headers["webhook-id"])
        return Response({}, 410 if len(ids) == 1 else 200)

    with HttpServer(receive) as receiver:
        endpoint = "DESKHAND_WEBHOOKS__ENDPOINTS__CRM__"
        configure(**{f"{endpoint}URL": receiver.url, f"{endpoint}SECRET": SECRET})
        harness.run_ticket(QUESTION, ticket="t")
        assert "delivery 1  failed  reply_ready of t" in command("failed", "list").output
        assert command("failed", "retry", "--delivery", 1).exit_code == 0
        harness.run_tasks()
    assert ids == [ids[0]] * 2
    with database.autocommit() as tx:
        assert tx.execute(select(outbox.c.status)).scalars().all() == ["sent"]


def test_the_sweeper_does_not_flood_a_long_queue(harness, database, monkeypatch):
    monkeypatch.setattr(sweeper, "LONG_QUEUE", 20)
    for _ in range(30):
        harness.send_message(QUESTION)
    expire_leases(database, ready_at=utcnow() - timedelta(seconds=20))  # woken once, and still waiting
    sweeper.enqueue_overdue_work()
    assert get_queue_length("steps") == 30 + sweeper.MAX_REPEATS_IN_LONG_QUEUE
    expire_leases(database)  # leases that ran out, for which no wake-up waits
    sweeper.enqueue_overdue_work()
    assert get_queue_length("steps") == 60 + sweeper.MAX_REPEATS_IN_LONG_QUEUE


def test_leases_of_tickets_that_crashed_together_expire_apart(harness, database):
    for _ in range(20):
        harness.send_message(QUESTION)
    expire_leases(database, attempts=1)
    due = harness.list_due_tasks()
    with database.begin() as tx:
        leases.claim_rows(tx, tickets, [row_id for _task, row_id in due])
        ends = tx.execute(select(tickets.c.ready_at)).scalars().all()
    assert max(ends) - min(ends) > timedelta(seconds=4)
    assert max(ends) < utcnow() + timedelta(seconds=28)
