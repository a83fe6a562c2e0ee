"""Combines concurrent tasks' database calls, because a statement costs more than its rows."""

import threading
from collections.abc import Callable, Sequence
from concurrent.futures import Future
from dataclasses import dataclass, field

import structlog

log = structlog.get_logger()
MAX_BATCH_SIZE = 50
LOCK_TIMEOUT_S = 0.1  # a group that waits for a locked row must not hold up the next


@dataclass
class _Batch[Item, Outcome]:
    items: list[Item] = field(default_factory=list)
    outcomes: Future[Sequence[Outcome]] = field(default_factory=Future)


class MicroBatcher[Item, Outcome]:
    """Combine concurrent calls into one `process_batch` call of at most `MAX_BATCH_SIZE` items.

    A batch is whatever arrived while the previous one ran, so a single call never waits. `process_batch`
    returns a result per item. If it raises, each caller retries its item individually.
    """

    def __init__(self, process_batch: Callable[[list[Item]], Sequence[Outcome]]) -> None:
        self._process_batch = process_batch
        self._mutex, self._turn = threading.Lock(), threading.Lock()
        self._open: _Batch[Item, Outcome] | None = None

    def __call__(self, item: Item) -> Outcome:
        with self._mutex:
            if self._open is None or len(self._open.items) == MAX_BATCH_SIZE:
                self._open = _Batch()
            group, index = self._open, len(self._open.items)
            group.items.append(item)
        if index == 0:
            self._run_batch(group)
        if group.outcomes.exception() and len(group.items) > 1:
            return self._process_batch([item])[0]
        return group.outcomes.result()[index]

    def _run_batch(self, group: _Batch[Item, Outcome]) -> None:
        has_turn = False
        try:
            has_turn = self._turn.acquire(timeout=LOCK_TIMEOUT_S)
            self._close_batch(group)
            group.outcomes.set_result(self._process_batch(group.items))
        except Exception as error:
            log.warning("micro_batch_failed", size=len(group.items), exc_info=True)
            group.outcomes.set_exception(error)
        finally:
            if has_turn:
                self._turn.release()
            if not group.outcomes.done():  # this task was killed, and the others must not wait for it
                self._close_batch(group)
                group.outcomes.set_exception(InterruptedError())

    def _close_batch(self, group: _Batch[Item, Outcome]) -> None:
        with self._mutex:
            if self._open is group:
                self._open = None
