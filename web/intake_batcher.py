"""Stores concurrent messages in one transaction, because a commit costs more than its rows."""

import asyncio
from concurrent.futures import ThreadPoolExecutor

import structlog
from fastapi.concurrency import run_in_threadpool

from models.tickets.intake import IncomingMessage, StoredMessage, store_first_messages
from services import dependencies
from services.intake.masking import mask_message
from services.intake.messages import receive_message
from services.transactions import publish_messages

log = structlog.get_logger()
BATCH_SIZE = 200


class IntakeBatcher:
    """A batch is whatever arrived while the previous one was stored, so a single message never waits."""

    def __init__(self) -> None:
        self._waiting: list[tuple[IncomingMessage, asyncio.Future[StoredMessage | None]]] = []
        self._storing: asyncio.Task[None] | None = None
        self._publisher = ThreadPoolExecutor(1)  # so that a slow broker delays no answer

    async def receive_message(self, incoming: IncomingMessage) -> StoredMessage:
        """Return once the message is committed. One that the batch cannot store is stored individually."""
        stored: asyncio.Future[StoredMessage | None] = asyncio.get_running_loop().create_future()
        self._waiting.append((incoming, stored))
        if self._storing is None or self._storing.done():
            self._storing = asyncio.create_task(self._store_waiting())
        return await stored or await run_in_threadpool(receive_message, incoming)

    async def _store_waiting(self) -> None:
        while self._waiting:
            batch, self._waiting = self._waiting[:BATCH_SIZE], self._waiting[BATCH_SIZE:]
            outcomes = await asyncio.to_thread(self._store_batch, [incoming for incoming, _stored in batch])
            for (_incoming, stored), outcome in zip(batch, outcomes, strict=True):
                if not stored.cancelled():
                    stored.set_result(outcome)

    def _store_batch(self, batch: list[IncomingMessage]) -> list[StoredMessage | None]:
        try:
            batch = [mask_message(incoming) for incoming in batch]
            with dependencies.get_database().begin() as tx:
                outcomes = store_first_messages(tx, batch)
        except Exception:
            log.warning("batch_not_stored", exc_info=True)
            return [None] * len(batch)
        self._publisher.submit(publish_messages, tx.task_messages)
        return outcomes
