"""Sanitises and masks a message from any source before it is stored."""

from dataclasses import replace
from functools import cache

import structlog

from agent.json_utils import sanitise_value
from agent.masking.secrets import extract_digits, mask_data, mask_text
from agent.state import Sender
from models.tickets.intake import IncomingMessage
from services import dependencies

log = structlog.get_logger()
ORDERS_COMPARED = 250


def _fetch_own_numbers(sender: Sender) -> set[str]:
    """Return the digits of the sender's order and tracking numbers.

    Compared locally, so no secret reaches the shop.
    """
    try:
        named = sender.customer_id or sender.email
        customer = named and dependencies.get_shop().find_customer(sender.customer_id, sender.email)
        orders = dependencies.get_shop().list_recent_orders(customer.id, ORDERS_COMPARED) if customer else []
    except Exception:
        log.warning("own_numbers_unknown", exc_info=True)
        return set()
    return {extract_digits(each) for order in orders for each in (order.id, order.tracking_number or "")}


def mask_message_text(text: str, sender: Sender) -> str:
    """Mask secrets in `text`. Call it outside a transaction, because a suspect number causes a shop request."""
    own_numbers = cache(lambda: _fetch_own_numbers(sender))
    return mask_text(sanitise_value(text), lambda digits: digits in own_numbers())


def mask_message(incoming: IncomingMessage) -> IncomingMessage:
    """Return `incoming` without unstorable characters, card numbers or resident registration numbers."""
    sender = replace(incoming.sender, email=incoming.sender.email and incoming.sender.email.lower())
    attachments = mask_data(sanitise_value(incoming.attachments))
    text, order_id = (
        mask_message_text(incoming.text, sender),
        incoming.order_id and mask_message_text(incoming.order_id, sender),
    )
    return replace(incoming, text=text, attachments=attachments, sender=sender, order_id=order_id)
