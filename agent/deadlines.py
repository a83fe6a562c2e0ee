"""Computes when a backlog is due, and how long it can wait for a lower price."""

from datetime import UTC, datetime, time, timedelta
from zoneinfo import ZoneInfo

from config.backlog import parse_deadline

LIVE_MARGIN = timedelta(minutes=30)
MAX_CANCEL_WAIT = timedelta(minutes=10)


def compute_due_time(deadline: str, start: datetime, zone: ZoneInfo) -> datetime:
    """Return the first time after `start` that satisfies `deadline`, a time of day or a duration."""
    deadline_time = parse_deadline(deadline)
    if isinstance(deadline_time, timedelta):
        return start.astimezone(UTC) + deadline_time
    return next(
        occurrence
        for occurrence in _list_nearby_occurrences(deadline_time, start, zone)
        if occurrence > start
    )


def get_last_occurrence(at: time, now: datetime, zone: ZoneInfo) -> datetime:
    """Return the most recent occurrence of the time of day `at` in `zone`."""
    return max(occurrence for occurrence in _list_nearby_occurrences(at, now, zone) if occurrence <= now)


def _list_nearby_occurrences(at: time, now: datetime, zone: ZoneInfo) -> list[datetime]:
    today = now.astimezone(zone).date()
    return [datetime.combine(today + timedelta(days), at, zone).astimezone(UTC) for days in (-1, 0, 1)]


def compute_go_live_time(
    started: datetime, due: datetime, tickets_left: int, live_per_minute: int
) -> datetime:
    """Return the last time at which `tickets_left` can still be finished live before `due`."""
    margin = min(LIVE_MARGIN, (due - started) / 2)
    return due - max(margin, timedelta(minutes=tickets_left / live_per_minute))


def compute_batch_cutoff(live_since: datetime, due: datetime) -> datetime:
    """Return when to stop waiting for cancelled batches, which still return their finished items."""
    return live_since + min(MAX_CANCEL_WAIT, (due - live_since) / 2)
