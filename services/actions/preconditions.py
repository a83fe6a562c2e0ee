"""The checks made immediately before each send and each write."""

from datetime import timedelta

from agent.errors import ToolError
from config.settings import get_settings
from connectors.errors import DeliveryError, RetryableDeliveryError
from models.db.engine import AnyRow
from models.delivery import takeover
from models.queue import global_pause
from models.queue.leases import Lease, LeaseLostError
from models.tables.base import utcnow
from models.tickets.tool_calls import ClaimedCall
from services import dependencies
from services.helpdesks.snapshots import fetch_snapshot, reserve_requests
from services.transactions import begin_transaction

SNAPSHOT_RETRY_S = 5


class PostponedError(LeaseLostError):
    """The task has rescheduled its row, and ends without an error."""


def postpone_if_paused(lease: Lease) -> None:
    with dependencies.get_database().autocommit() as tx:
        if global_pause.get_pause(tx) is None:
            return
    with begin_transaction() as tx:
        held = global_pause.release_if_paused(tx, lease)
    if held:
        raise PostponedError


def is_auto(ticket: AnyRow, intent: str | None) -> bool:
    """Return whether a helpdesk ticket is in auto mode. Every intent of its message must be allowed."""
    helpdesk_settings = get_settings().helpdesks.connected[ticket.source]
    return helpdesk_settings.is_auto(
        ticket.external_id, {intent or "other", *(ticket.run or {}).get("intents", ())}
    )


def get_draft_mode_reason(ticket: AnyRow) -> str | None:
    if ticket.source not in get_settings().helpdesks.connected:
        return None
    with dependencies.get_database().autocommit() as tx:
        drafted = takeover.load_thread_record(tx, ticket.source, ticket.external_id).drafted
    return "the ticket is in draft mode" if drafted or not is_auto(ticket, ticket.intent) else None


def check_write_preconditions(call: ClaimedCall, action: AnyRow) -> None:
    """Raise `PostponedError` if the write must wait, or `ToolError` if staff have taken over the ticket.

    A write that staff have approved is stopped only by a pause.
    """
    postpone_if_paused(call.lease)
    if action.decided_at is None and call.ticket.source in get_settings().helpdesks.connected:
        _check_no_takeover(call)
        postpone_if_paused(call.lease)


def _check_no_takeover(call: ClaimedCall) -> None:
    ticket = call.ticket
    try:
        with reserve_requests(ticket.source):
            seen = fetch_snapshot(ticket.source, ticket.external_id)
    except DeliveryError as error:
        give_up_at = call.row.created_at + timedelta(seconds=get_settings().limits.outage_wait_s)
        if not isinstance(error, RetryableDeliveryError) or utcnow() > give_up_at:
            raise ToolError("needs_a_person", "Not done: the helpdesk could not be read.") from None
        with begin_transaction() as tx:
            global_pause.postpone_work(tx, call.lease, error.wait_s or SNAPSHOT_RETRY_S)
        raise PostponedError from None
    if seen.taken_because:
        with begin_transaction() as tx:
            takeover.record_takeover(tx, ticket.id, seen.taken_because)
    if seen.taken_because or (seen.record.ticket and seen.record.ticket.hand_off_reason):
        raise ToolError("needs_a_person", "Not done: staff have taken this ticket.")
