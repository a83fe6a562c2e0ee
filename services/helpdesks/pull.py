"""Polls each helpdesk for changed threads, because webhooks can be lost."""

from datetime import datetime, timedelta
from itertools import islice

import structlog

from agent.json_utils import Json
from config.settings import get_settings
from connectors.errors import DeliveryError
from connectors.helpdesks.api import translate_parse_errors
from models.delivery import threads
from models.tables.base import utcnow
from services import dependencies
from services.helpdesks.snapshots import get_helpdesk
from services.transactions import begin_transaction

log = structlog.get_logger()
OVERLAP = timedelta(minutes=1)  # clocks differ
THREADS_PER_TRANSACTION = 100


def pull_helpdesks() -> None:
    for name, helpdesk_settings in get_settings().helpdesks.connected.items():
        with dependencies.get_database().autocommit() as tx:
            since = threads.claim_pull(tx, name, helpdesk_settings.pull_every_s)
        if since:
            _pull_helpdesk(name, since)


def _pull_helpdesk(name: str, since: datetime) -> None:
    outcome: Json = {"pulled_at": utcnow(), "error": None}
    try:
        with translate_parse_errors():
            changed = get_helpdesk(name).iter_open_threads(since - OVERLAP)
            while versions := dict(islice(changed, THREADS_PER_TRANSACTION)):
                with begin_transaction() as tx:
                    threads.schedule_changed_threads(tx, name, versions)
    except DeliveryError as error:
        log.warning("pull_failed", helpdesk=name, cause=str(error))
        outcome = {"error": str(error)}
    with begin_transaction() as tx:
        threads.record_pull(tx, name, **outcome)
