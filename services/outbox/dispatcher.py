"""Sends one delivery from the outbox, and retries or fails it on error."""

import random

import structlog

from config.settings import get_settings
from connectors.errors import (
    DeliveryError,
    DeliveryRejectedError,
    DeliveryThrottledError,
    RetryableDeliveryError,
)
from connectors.webhooks import post_event
from models.delivery import outbox, review
from models.delivery.outbox import WEBHOOK, Delivery
from models.queue import global_pause
from models.tickets import repository as tickets
from services import dependencies
from services.actions import preconditions
from services.lease_renewal import hold_lease
from services.outbox.helpdesk_sender import send_to_helpdesk
from services.timeouts import enforce_timeout
from services.transactions import begin_transaction

log = structlog.get_logger()


def send_delivery(delivery_id: int) -> None:
    with dependencies.get_database().autocommit() as tx:
        delivery = outbox.claim_delivery(tx, delivery_id)
    if delivery is None:
        return
    row = delivery.row
    structlog.contextvars.bind_contextvars(ticket_id=row.ticket_id, delivery_id=row.id, target=row.target)
    with hold_lease(delivery.lease):
        preconditions.postpone_if_paused(delivery.lease)
        try:
            status, detail = _send_to_target(delivery)
        except DeliveryError as error:
            _retry_or_fail(delivery, error)
            return
        with begin_transaction() as tx:
            outbox.finish_delivery(tx, delivery, status, detail)
    log.info("delivery_finished", kind=row.kind, status=status)


def _send_to_target(delivery: Delivery) -> tuple[str, str | None]:
    row, ticket, settings = delivery.row, delivery.ticket, get_settings()
    if row.attempts > settings.limits.attempts:
        raise DeliveryRejectedError("it keeps stopping its worker")
    if row.target in settings.helpdesks.connected:
        return send_to_helpdesk(delivery)
    endpoint = row.target.startswith(WEBHOOK) and settings.webhooks.endpoints.get(
        row.target.removeprefix(WEBHOOK)
    )
    if not endpoint:
        raise RetryableDeliveryError("the target is not in this worker's settings")
    about = {
        "ticket_id": tickets.format_reference(ticket),
        "source": ticket.source,
        "customer_id": ticket.customer_id,
    }
    event = {"type": row.kind, "timestamp": row.created_at.isoformat(), "data": row.payload | about}
    try:
        with enforce_timeout(settings.webhooks.timeout_s):
            post_event(endpoint, row.key, event, settings.webhooks.timeout_s)
    except TimeoutError:
        raise RetryableDeliveryError("no answer in time") from None
    return "sent", None


def _retry_or_fail(delivery: Delivery, error: DeliveryError) -> None:
    row, settings = delivery.row, get_settings()
    waits = (settings.helpdesks.connected.get(row.target) or settings.webhooks).retry_s
    if not isinstance(error, DeliveryThrottledError):
        log.warning("delivery_failed", cause=str(error), failures=row.failures + 1)
    with begin_transaction() as tx:
        if isinstance(error, DeliveryThrottledError):
            global_pause.postpone_work(tx, delivery.lease, error.wait_s or 0, detail=str(error))
        elif isinstance(error, RetryableDeliveryError) and row.failures < len(waits):
            wait_s = max(error.wait_s or 0, waits[row.failures] * random.uniform(1, 1.2))
            global_pause.postpone_work(
                tx, delivery.lease, wait_s, failures=row.failures + 1, detail=str(error)
            )
        else:
            review.fail_delivery(tx, delivery, str(error))
