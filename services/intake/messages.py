"""Receives a message from any source."""

from dataclasses import replace

from models.tickets.intake import CustomerMismatchError, IncomingMessage, StoredMessage, store_message
from services import dependencies
from services.intake.masking import mask_message
from services.transactions import begin_transaction


def _commit_message(incoming: IncomingMessage) -> StoredMessage:
    with begin_transaction() as tx:
        return store_message(tx, incoming)


def receive_message(incoming: IncomingMessage) -> StoredMessage:
    """Mask and store the message. It is committed on return, whether or not the broker is up."""
    incoming = mask_message(incoming)
    sender = incoming.sender
    try:
        return _commit_message(incoming)
    except CustomerMismatchError as conflict:
        # One customer can be named by id on one message and by address on the next.
        owner, writer = (
            dependencies.get_shop().find_customer(each.customer_id, each.email)
            for each in (conflict.owner, sender)
        )
        if owner is None or owner != writer:
            raise
        return _commit_message(replace(incoming, sender=replace(conflict.owner, access=sender.access)))
