"""Faults of the disk and of SQLite."""

import resource
import sqlite3
import time
from contextlib import closing, contextmanager

import pytest

from connectors.broker.filesystem_transport import RESUBSCRIBE_S

QUESTION = "Where is my order ORD-1001?"


@contextmanager
def simulate_full_disk(stack):
    """No process can write a byte: not to the database, the broker's folder or its log."""

    def set_size_limit(size):
        for process in stack.processes.values():
            resource.prlimit(process.pid, resource.RLIMIT_FSIZE, (size, resource.RLIM_INFINITY))

    set_size_limit(0)
    try:
        yield
    finally:
        set_size_limit(resource.RLIM_INFINITY)


@pytest.mark.skipif(not hasattr(resource, "prlimit"), reason="needs Linux")
def test_a_full_disk_gives_503_and_afterwards_all_that_was_accepted_is_answered(embedded):
    tickets = [embedded.send_message(QUESTION) for _ in range(20)]
    body = {"ticket_id": "refused", "message_id": "1", "text": QUESTION, "customer_id": "C001"}
    with simulate_full_disk(embedded):
        assert embedded.http.post("/v1/messages", json=body).status_code == 503
        time.sleep(RESUBSCRIBE_S + 1)  # every chore fails at least once
    assert embedded.http.post("/v1/messages", json=body).status_code == 202
    assert [len(embedded.list_replies(ticket)) for ticket in (*tickets, "refused")] == [1] * 21
    assert [process.poll() for process in embedded.processes.values()] == [None] * 4
    assert embedded.run_sql("PRAGMA integrity_check") == [("ok",)]


def test_uninterruptible_worker_exits(embedded):
    worker = embedded.replace("reads", DESKHAND_WORKERS__STUCK_S="3")
    with closing(sqlite3.connect(embedded.directory / "home/deskhand.db", timeout=30)) as connection:
        connection.execute("BEGIN IMMEDIATE")
        assert worker.wait(25) == 1
