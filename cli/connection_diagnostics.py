"""The helpdesk and webhook checks of `doctor`, as (verdict, subject, detail)."""

from collections.abc import Iterator
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Literal
from uuid import uuid4

from sqlalchemy.exc import DBAPIError

from config.settings import Settings
from connectors.errors import DeliveryError
from connectors.helpdesks.api import translate_parse_errors
from connectors.helpdesks.factory import open_helpdesk
from connectors.webhooks import post_event
from models.db.engine import Database, Transaction
from models.db.migrate import is_current, migrate_database
from models.delivery import review, threads, webhook_receipts
from models.queue import global_pause
from models.tables.base import utcnow
from services import dependencies

Found = Iterator[tuple[Literal["ok", "note", "FAIL"], str, str]]
_WEBHOOK_REMEDIES = {
    "chatwoot": " If Deskhand has a private address, set SAFE_FETCH_ALLOW_PRIVATE_NETWORK=true in Chatwoot."
}


def check_connections(settings: Settings) -> Found:
    if settings.helpdesks.connected:
        yield from _check_helpdesks(settings)
    yield from _check_endpoints(settings)
    try:
        if is_current(dependencies.get_database()):
            yield from _check_stored_state(settings)
    except DBAPIError:
        return  # the database's own check reports it


def _check_helpdesks(settings: Settings) -> Found:
    # A database of its own has no stored token to hide a wrong secret, and needs no installation.
    with TemporaryDirectory() as directory:
        scratch = Database(
            settings.model_copy(update={"database_url": f"sqlite:///{Path(directory, 'doctor.db')}"})
        )
        migrate_database(scratch)
        for name, helpdesk_settings in settings.helpdesks.connected.items():
            try:
                with translate_parse_errors():
                    yield (
                        "ok",
                        name,
                        f"{open_helpdesk(name, scratch).check_model()}; {helpdesk_settings.mode} mode",
                    )
            except DeliveryError as error:
                yield "FAIL", name, f"{error}. Check [helpdesks.{name}] against docs/{name}.md."
        scratch.engine.dispose()


def _check_endpoints(settings: Settings) -> Found:
    for name, endpoint in settings.webhooks.endpoints.items():
        ping = {"type": "ping", "timestamp": utcnow().isoformat(), "data": {}}
        try:
            post_event(endpoint, f"msg_{uuid4().hex}", ping, settings.webhooks.timeout_s)
            yield "ok", f"webhook {name}", "accepted a signed ping"
        except DeliveryError as error:
            yield "FAIL", f"webhook {name}", f"{error} for a signed ping. Check its url and secret."


def _check_webhook_receipts(tx: Transaction, settings: Settings) -> Found:
    """Chatwoot opens a conversation whose webhook fails, so its pull may find no threads either."""
    for name, helpdesk_settings in settings.helpdesks.connected.items():
        if not getattr(helpdesk_settings, "webhook_secret", None) or not threads.get_last_pull(tx, name):
            continue
        received_at = webhook_receipts.get_last_receipt_time(tx, name)
        if received_at and received_at > utcnow() - threads.RETENTION:
            continue
        thread_count = webhook_receipts.count_pulled_threads(tx, name)
        if thread_count or not received_at:
            since = f"since {received_at:%Y-%m-%d %H:%M} UTC" if received_at else "yet"
            remedy = _WEBHOOK_REMEDIES.get(name, "")
            detail = f"no webhook has arrived {since}, and the pull found {thread_count} thread(s) in the last day."
            yield "note", name, f"{detail} Check the webhook's URL and secret.{remedy}"


def _check_stored_state(settings: Settings) -> Found:
    with dependencies.get_database().autocommit() as tx:
        pulls = {name: threads.get_last_pull(tx, name) for name in settings.helpdesks.connected}
        pause, given_up = global_pause.get_pause(tx), review.list_failed_deliveries(tx, limit=1)
        webhook_notes = list(_check_webhook_receipts(tx, settings))
    yield from webhook_notes
    for name, pull in pulls.items():
        if pull and pull.error:
            yield "note", name, f"not pulled since {pull.pulled_at:%Y-%m-%d %H:%M} UTC: {pull.error}"
    if pause:
        reason = f" ({pause.reason})" if pause.reason else ""
        yield (
            "note",
            "pause",
            f"since {pause.created_at:%Y-%m-%d %H:%M} UTC{reason}. End it with `deskhand resume`.",
        )
    if given_up:
        yield "note", "outbox", "some deliveries were given up. List them with `deskhand failed list`."
