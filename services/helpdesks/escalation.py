"""Gives staff a thread that has an undelivered reply, or a message that Deskhand will not answer."""

from connectors.errors import DeliveryThrottledError
from connectors.helpdesks.factory import get_helpdesk_settings
from models.delivery import review
from services.helpdesks.snapshots import ThreadSnapshot, get_helpdesk
from services.transactions import begin_transaction


def escalate_thread(source: str, snapshot: ThreadSnapshot) -> None:
    """Idempotent. Raises the errors of `connectors.errors`."""
    thread = snapshot.thread
    _fail_undelivered_replies(source, snapshot)
    authors = [each.author for each in thread.public_messages if each.author in ("customer", "other")]
    if thread.state == "hidden" and authors[-1:] == ["other"]:
        get_helpdesk(source).show_to_staff(thread)


def _fail_undelivered_replies(source: str, snapshot: ThreadSnapshot) -> None:
    undelivered_ids = snapshot.thread.undelivered_ids
    for row in snapshot.record.deliveries if undelivered_ids else ():
        if row.status == "pending" and row.posted:  # the failure can be reported before `remote_id` is stored
            raise DeliveryThrottledError("a post is in progress", get_helpdesk_settings(source).settle_s)
        if row.status == "sent" and row.remote_id in undelivered_ids:
            with begin_transaction() as tx:
                review.fail_sent_delivery(tx, row, "the helpdesk could not send it to the customer")
