"""A timeout for a whole operation. Socket timeouts are per read, so a slow response never triggers them."""

import signal
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from typing import Protocol

import gevent
from gevent import monkey

# A thread cannot be interrupted, so operations that hang can only exhaust this pool.
_threads = ThreadPoolExecutor(4, "timeout")


class TimeoutStrategy(Protocol):
    def __call__[T](self, operation: Callable[[], T], seconds: float) -> T: ...


class _Interrupt(BaseException):
    """A `BaseException`, so that no library can catch it with `except Exception`."""


def _raise_interrupt(*_: object) -> None:
    raise _Interrupt


@contextmanager
def _set_alarm(seconds: float) -> Iterator[None]:
    signal.signal(signal.SIGALRM, _raise_interrupt)
    signal.setitimer(signal.ITIMER_REAL, seconds)
    try:
        yield
    finally:
        signal.setitimer(signal.ITIMER_REAL, 0)


@contextmanager
def enforce_timeout(seconds: float) -> Iterator[None]:
    """Raise `TimeoutError` after `seconds`. Works in a greenlet, and in a prefork child's main thread."""
    try:
        with (
            gevent.Timeout(seconds, _Interrupt) if monkey.is_module_patched("socket") else _set_alarm(seconds)
        ):
            yield
    except _Interrupt:
        raise TimeoutError from None


def call_with_timeout[T](operation: Callable[[], T], seconds: float) -> T:
    with enforce_timeout(seconds):
        return operation()


def call_in_thread[T](operation: Callable[[], T], seconds: float) -> T:
    """Like `call_with_timeout`, for a caller that is neither a greenlet nor the main thread."""
    future = _threads.submit(operation)
    try:
        return future.result(seconds)
    finally:
        future.cancel()
