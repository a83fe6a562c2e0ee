"""Enqueues overdue work again. It runs in every worker, outside the queues that it repairs."""

from connectors.broker.publisher import get_queue_length
from models.queue import failures, leases
from services import dependencies
from services.transactions import begin_transaction

ROWS_PER_PASS = 500
LONG_QUEUE = 200
MAX_REPEATS_IN_LONG_QUEUE = 10


def enqueue_overdue_work() -> None:
    """Limit repeats in a long queue, where the original message is probably still waiting."""
    with dependencies.get_database().autocommit() as tx:
        overdue = leases.list_overdue_queues(tx)
    if not overdue:
        return
    long_queues = [queue for queue in overdue if get_queue_length(queue) > LONG_QUEUE]
    with begin_transaction() as tx:
        failures.hand_off_crashing_tickets(tx)
        leases.enqueue_overdue_rows(tx, ROWS_PER_PASS, no_repeats_in=long_queues)
        if long_queues:
            leases.enqueue_overdue_rows(tx, MAX_REPEATS_IN_LONG_QUEUE)
