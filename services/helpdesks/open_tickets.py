"""Reads a helpdesk's open tickets as a backlog."""

from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace
from functools import partial

from tenacity import retry, retry_if_exception_type, stop_after_attempt, wait_exponential

from config.errors import DeskhandError
from connectors.errors import (
    DeliveryError,
    DeliveryRejectedError,
    DeliveryThrottledError,
    RetryableDeliveryError,
)
from connectors.helpdesks.api import translate_parse_errors
from models.backlog.rows import TicketRow
from services.helpdesks.snapshots import REQUESTS_PER_SNAPSHOT, fetch_snapshot, get_helpdesk
from services.helpdesks.sync import list_new_messages

READERS = 4
MAX_ATTEMPTS = 4


def iter_open_tickets(name: str) -> Iterator[TicketRow]:
    """Yield a row for each open ticket that staff have not taken: its unanswered messages, or why it is unreadable."""
    helpdesk_settings, readers = get_helpdesk(name), ThreadPoolExecutor(READERS)
    try:
        # Listed to the end first, since cursors expire and replies move tickets between pages.
        thread_ids = _call_with_retries(lambda: dict(helpdesk_settings.iter_open_threads(None)))
        rows = (
            row for row in readers.map(partial(_read_ticket, name), thread_ids) if row.messages or row.problem
        )
        yield from (replace(row, number=number) for number, row in enumerate(rows, 1))
    except DeliveryError as error:
        raise DeskhandError(f"Cannot read the open tickets of {name}: {error}.") from None
    finally:
        readers.shutdown(cancel_futures=True)


def _read_ticket(name: str, thread_id: str) -> TicketRow:
    def read_row() -> TicketRow:
        with get_helpdesk(name).api.reserve_requests(REQUESTS_PER_SNAPSHOT, live=False, wait=True):
            snapshot = fetch_snapshot(name, thread_id)
        if snapshot.taken_because:
            return TicketRow(0, thread_id, [])
        if problem := snapshot.thread.problem:
            return TicketRow(0, thread_id, [], f"it needs a person ({problem.reason})")
        return TicketRow(0, thread_id, list_new_messages(name, snapshot))

    try:
        return _call_with_retries(read_row)
    except DeliveryRejectedError as error:  # for example, deleted since it was listed
        return TicketRow(0, thread_id, [], f"the thread cannot be read ({error})")


@retry(
    retry=retry_if_exception_type(RetryableDeliveryError),
    wait=wait_exponential(multiplier=0.5, exp_base=4),
    stop=stop_after_attempt(MAX_ATTEMPTS),
    reraise=True,
)
@retry(retry=retry_if_exception_type(DeliveryThrottledError))  # the rate limiter delays the next request
def _call_with_retries[T](operation: Callable[[], T]) -> T:
    with translate_parse_errors():
        return operation()
