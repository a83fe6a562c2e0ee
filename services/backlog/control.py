"""Starts, pauses, resumes and cancels backlog runs. Workers process them independently of any client."""

from dataclasses import dataclass
from decimal import Decimal
from pathlib import Path

from agent.deadlines import compute_due_time
from agent.json_utils import Json
from config.errors import ConflictError, InputError
from config.settings import get_settings
from models.backlog import admission, batches, rows, runs
from models.backlog.states import ACTIVE, OPEN, SENT
from models.db.engine import AnyRow, Transaction
from models.providers.model_calls import to_nano
from models.tables.base import utcnow
from services import dependencies

MAX_COST_USD = 1_000_000
ROWS_PER_TRANSACTION = 20_000


@dataclass(frozen=True)
class RunOptions:
    """`now` makes every call live. A worker writes the results to `out` if no command has."""

    deadline: str | None = None
    now: bool = False
    max_cost_usd: Decimal | None = None
    out: Path | None = None

    def __post_init__(self) -> None:
        cap = self.max_cost_usd
        if cap is not None and not (cap.is_finite() and 0 <= cap <= MAX_COST_USD):
            raise InputError(f"--max-cost must be between 0 and {MAX_COST_USD:,} dollars.")
        try:
            self.compute_timing()
        except ValueError as error:
            raise InputError(f"--deadline: {error}.") from None

    def compute_timing(self) -> Json:
        settings, now = get_settings(), utcnow()
        due_at = compute_due_time(self.deadline or settings.backlog.deadline, now, settings.shop.timezone)
        return {"started_at": now, "due_at": due_at, "live_since": now if self.now else None}


def start_run(run_id: int, terms: RunOptions) -> None:
    """Start a loaded run, or restart an earlier one with new options. A finished run stays finished."""
    _activate_run(run_id, terms, keep_timing=False)


def resume_run(run_id: int, terms: RunOptions) -> None:
    """Like `start_run`, but keep the run's deadline if it is in the future and the options set none."""
    _activate_run(run_id, terms, keep_timing=not (terms.deadline or terms.now))


def _activate_run(run_id: int, terms: RunOptions, *, keep_timing: bool) -> None:
    with dependencies.get_database().autocommit() as tx:
        status, last_row = runs.get_run(tx, run_id).status, rows.get_last_row_number(tx, run_id)
        is_new_work = status in ("loaded", "cancelled")
        if is_new_work and (rival := rows.find_conflicting_run(tx, run_id)):
            raise ConflictError(
                f"Run {rival} has yet to finish some of these tickets. Let it finish (deskhand backlog resume "
                f"{rival}) or cancel it (deskhand backlog cancel {rival}), then try again."
            )
    for after in range(0, last_row, ROWS_PER_TRANSACTION) if is_new_work else ():
        with dependencies.get_database().begin() as tx:
            rows.reuse_answers(tx, run_id, after, after + ROWS_PER_TRANSACTION)
    with dependencies.get_database().begin() as tx:
        run = _lock_run(tx, run_id)
        if run.status == "finished":
            return
        if run.status == "cancelled":
            admission.resume_tickets(tx, run_id)
        values = {} if keep_timing and run.due_at and run.due_at > utcnow() else terms.compute_timing()
        if terms.max_cost_usd is not None:
            values["max_cost_nano_usd"] = to_nano(terms.max_cost_usd)
        if terms.out:
            values["out"] = str(terms.out.absolute())
        left = rows.count_rows(tx, run_id, *OPEN)
        values |= {"status": "running" if left else "finished", "stopped_at": None if left else utcnow()}
        runs.update_run(
            tx, run_id, tickets_left=left, export_at=None if left or not terms.out else utcnow(), **values
        )
        batches.schedule_immediate_poll(tx, run_id)


def pause_run(run_id: int) -> None:
    """Make no further model calls. Running steps and batches already sent still finish."""
    with dependencies.get_database().begin() as tx:
        status = _lock_run(tx, run_id).status
        if status not in ("running", "paused"):
            raise ConflictError(f"Run {run_id} is {status}, so there is nothing to pause.")
        runs.update_run(tx, run_id, status="paused")


def cancel_run(run_id: int) -> None:
    """The run is `cancelling` until its steps and batches stop. Answered tickets stay answered."""
    with dependencies.get_database().begin() as tx:
        run = _lock_run(tx, run_id)
        if run.status == "finished":
            raise ConflictError(f"Run {run_id} has finished, so there is nothing to cancel.")
        if run.status in ("cancelling", "cancelled"):
            return
        is_busy = rows.has_rows(tx, run_id, ACTIVE, SENT)
        runs.update_run(tx, run_id, status="cancelling" if is_busy else "cancelled", stopped_at=utcnow())
        batches.schedule_immediate_poll(tx, run_id)
        if not is_busy:
            admission.suspend_tickets(tx, run_id)


def _lock_run(tx: Transaction, run_id: int) -> AnyRow:
    return runs.lock_run(tx, runs.get_run(tx, run_id).id) or runs.get_run(tx, run_id)
