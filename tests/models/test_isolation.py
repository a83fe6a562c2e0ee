"""A row's last attempts run apart from other rows that have shared a crash."""

from sqlalchemy import update

from models.queue import leases
from models.tables.tickets import tickets
from services.lease_renewal import hold_lease
from tests.support.harness import open_harness


def test_suspect_waits_for_another_suspect_without_losing_an_attempt(sample_database, configure):
    configure(DESKHAND_WORKERS__LEASE_S="3600")
    with open_harness() as harness:
        names = [harness.send_message("Where is my order?") for _ in range(3)]
        harness.run_query(lambda tx: tx.execute(update(tickets).where(tickets.c.id < 3).values(attempts=3)))
        lease, _ = harness.run_query(leases.claim_row, tickets, 1)
        with hold_lease(lease):
            harness.run_tasks()
        assert [(row.status, row.attempts) for row in harness.list_rows("tickets")[1:]] == [
            ("queued", 3),
            ("answered", 0),
        ]
        harness.run_delayed_tasks()
        assert [harness.get_ticket(name)["status"] for name in names] == ["answered"] * 3
