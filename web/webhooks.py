"""`POST /webhooks/{helpdesk}`."""

import json
import time
from functools import lru_cache
from typing import Literal

from fastapi import APIRouter, HTTPException, Request
from fastapi.concurrency import run_in_threadpool
from pydantic import BaseModel

from config.errors import InputError, NotFoundError
from connectors.helpdesks.protocol import THREAD_ID, Mailbox, ThreadNotification, WebhookRequest
from models.db.engine import Database
from models.delivery import takeover, threads, webhook_receipts
from services import dependencies
from services.helpdesks import snapshots
from services.transactions import begin_transaction

router = APIRouter()
_VENDORS_EVENT = {
    "requestBody": {"required": True, "content": {"application/json": {"schema": {"type": "object"}}}}
}


class Acknowledgement(BaseModel):
    status: Literal["stored", "ignored"]


@router.post("/webhooks/{helpdesk}", openapi_extra=_VENDORS_EVENT)
async def post_webhook(helpdesk: str, request: Request) -> Acknowledgement:
    """A helpdesk's event, authenticated in that helpdesk's own way. A worker then reads the thread."""
    helpdesk_settings, hook = (
        snapshots.get_helpdesk(helpdesk),
        WebhookRequest(await request.body(), request.headers, request.query_params),
    )
    if isinstance(helpdesk_settings, Mailbox):
        raise NotFoundError(f"{helpdesk} is polled, and takes no webhooks.")
    try:
        if not helpdesk_settings.is_authentic(hook):
            raise HTTPException(401, "The signature or token is wrong, or too old.")
        notice = helpdesk_settings.parse_notification(json.loads(hook.body))
    except ValueError, LookupError, TypeError, AttributeError, RecursionError:
        raise InputError(f"This is not an event as {helpdesk} sends them.") from None
    if notice and not THREAD_ID.fullmatch(str(notice.thread_id)):
        raise InputError("The event does not name a ticket.")
    stored = notice is not None and await run_in_threadpool(_store_notification, helpdesk, notice)
    return Acknowledgement(status="stored" if stored else "ignored")


@lru_cache(maxsize=16)
def _record_receipt(database: Database, source: str, _hour: int) -> None:
    """Write once per process and hour, so that webhooks do not contend for the row."""
    with database.begin() as tx:
        webhook_receipts.record_receipt(tx, source)


def _store_notification(source: str, notice: ThreadNotification) -> bool:
    _record_receipt(dependencies.get_database(), source, int(time.time() // 3600))
    if not notice.from_customer:  # mostly the echo of Deskhand's own reply, which is not worth a reading
        with dependencies.get_database().autocommit() as tx:
            if not takeover.is_affected_by_staff_reply(tx, source, notice.thread_id):
                return False
    with begin_transaction() as tx:
        threads.schedule_sync(tx, source, notice.thread_id)
    return True
