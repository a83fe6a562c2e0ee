"""The periodic job that advances each run: retires and admits rows, creates batches and tracks the deadline."""

from datetime import timedelta

import structlog

from agent.deadlines import MAX_CANCEL_WAIT, compute_batch_cutoff, compute_go_live_time
from config.settings import get_settings
from models.backlog import admission, batches, rows, runs
from models.backlog.states import ACTIVE, DEFERRED, SENT, WAITING
from models.db.engine import AnyRow, Transaction
from models.tables.base import utcnow
from services import dependencies
from services.transactions import begin_transaction

log = structlog.get_logger()
MAX_BATCH_DELAY = timedelta(minutes=1)
# A command that is watching the run writes the results itself, and says so within this time.
EXPORT_DELAY = timedelta(seconds=10)


def advance_backlogs() -> None:
    with dependencies.get_database().autocommit() as tx:
        under_way = runs.list_active_run_ids(tx)
    for run_id in under_way:
        with begin_transaction() as tx:
            run = runs.lock_run(tx, run_id, unless_locked=True)
            if run and run.status in runs.ACTIVE_STATUSES:
                _advance_run(tx, run)


def _advance_run(tx: Transaction, run: AnyRow) -> None:
    finished, active = admission.retire_rows(tx, run)
    if run.status == "cancelling":
        if utcnow() - run.stopped_at > MAX_CANCEL_WAIT:
            admission.switch_rows_to_live(tx, run.id, for_batches_too=True)
        if not active and not rows.has_rows(tx, run.id, SENT):
            admission.suspend_tickets(tx, run.id)
            _stop_run(tx, run, "cancelled")
        return
    _check_deadline(tx, run)
    capacity, budget = get_settings().backlog.portion - active, admission.get_remaining_budget(tx, run)
    # Tickets that have begun come first, so that a run cut short leaves few half done.
    released = admission.release_rows(tx, run, capacity, budget) if capacity > 0 else []
    admitted = admission.admit_rows(tx, run, capacity - len(released)) if capacity > len(released) else []
    is_idle = not (active or released or admitted)
    if not run.live_since:
        _create_batch_if_due(
            tx, run, budget - sum(row.reserved_nano_usd for row in released), is_idle=is_idle
        )
    if gone := finished + sum(state != ACTIVE for state in admitted):
        runs.update_run(tx, run.id, tickets_left=max(0, run.tickets_left - gone))
    if is_idle and not rows.has_rows(tx, run.id, WAITING, *DEFERRED):
        _stop_run(tx, run, "finished")
    elif is_idle and _is_over_budget(tx, run):
        _stop_run(tx, run, "capped")


def _check_deadline(tx: Transaction, run: AnyRow) -> None:
    now, rate = utcnow(), get_settings().backlog.live_per_minute
    if run.live_since:
        gives_up = now >= compute_batch_cutoff(run.live_since, run.due_at)
        admission.switch_rows_to_live(tx, run.id, for_batches_too=gives_up)
    elif now >= compute_go_live_time(run.started_at, run.due_at, run.tickets_left, rate):
        runs.update_run(tx, run.id, live_since=now)
        batches.schedule_immediate_poll(tx, run.id)
        log.info("backlog_went_live", run_id=run.id, tickets_left=run.tickets_left)


def _create_batch_if_due(tx: Transaction, run: AnyRow, budget: int, *, is_idle: bool) -> None:
    """Create a batch when it is full, when no more calls are coming, or after `MAX_BATCH_DELAY`."""
    size = get_settings().backlog.batch_size
    if not (queued := batches.count_queued_rows(tx, run.id, size)):
        return
    since = max(batches.get_last_batch_time(tx, run.id) or run.started_at, run.started_at)
    if queued >= size or is_idle or utcnow() - since > MAX_BATCH_DELAY:
        batches.create_batch(tx, run.id, size, budget)


def _is_over_budget(tx: Transaction, run: AnyRow) -> bool:
    if run.max_cost_nano_usd is None or rows.has_rows(tx, run.id, WAITING, SENT):
        return False
    return admission.get_cheapest_call_cost(tx, run.id) > admission.get_remaining_budget(tx, run)


def _stop_run(tx: Transaction, run: AnyRow, status: str) -> None:
    now = utcnow()
    runs.update_run(tx, run.id, status=status, stopped_at=now, export_at=run.out and now + EXPORT_DELAY)
    log.info("backlog_stopped", run_id=run.id, status=status)
