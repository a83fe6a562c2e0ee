"""Computes how long to wait before a retry."""

import math
import random
from contextlib import suppress
from datetime import UTC, datetime
from email.utils import parsedate_to_datetime


class RetryAfterError(Exception):
    """An error that may state how many seconds to wait before the next attempt."""

    wait_s: float | None = None


def parse_retry_after(header: str | None, max_seconds: float) -> float | None:
    """Return the wait in a `Retry-After` header of seconds or a date, or None if it has no positive wait."""
    seconds = math.nan
    with suppress(ValueError, TypeError, OverflowError):
        seconds = (parsedate_to_datetime(header or "") - datetime.now(UTC)).total_seconds()
    with suppress(ValueError):
        seconds = float(header or "")
    return min(seconds, max_seconds) if seconds > 0 else None


def compute_backoff(
    failure_count: float, *, base_s: float = 1, max_s: float = math.inf, min_s: float = 0, jitter: float = 0.5
) -> float:
    """Return `base_s`, doubled for each failure after the first and capped at `max_s`.

    The share `jitter` of it is random, and is added to `min_s` too, so that clients that failed together
    retry at different times.
    """
    backoff_s: float = min(base_s * 2.0 ** min(failure_count - 1, 64), max_s)
    return max(min_s, backoff_s * (1 - jitter)) + random.uniform(0, backoff_s * jitter)
