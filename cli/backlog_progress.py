"""Follows a run until it stops, with temporary workers if none are running."""

import time
from pathlib import Path

import typer

from cli.backlog_output import watch_progress
from cli.output import print_text
from config.errors import DeskhandError
from services.backlog import reports
from workers.temporary import run_temporary_workers

_NEXT = {
    "paused": "To go on: deskhand backlog resume {}",
    "capped": "To go on, raise the cap: deskhand backlog resume {} --max-cost DOLLARS",
    "cancelled": "To take it up again: deskhand backlog resume {}",
}


def wait_until_stopped(run_id: int) -> None:
    try:
        if reports.get_run_progress(run_id).is_active or reports.count_unsent_replies(run_id):
            with run_temporary_workers(for_backlog=True) as keep_running:
                watch_progress(run_id, keep_running)
                if unsent := reports.count_unsent_replies(run_id):
                    print_text(f"Sending {unsent:,} replies, at the helpdesk's pace.")
                while reports.count_unsent_replies(run_id):
                    keep_running()
                    time.sleep(0.5)
    except KeyboardInterrupt:
        print_text(
            f"Run {run_id} is saved. It goes on under `deskhand up`, or with: deskhand backlog resume {run_id}"
        )
        raise typer.Exit(130) from None


def follow_run(run_id: int, out: Path | None) -> None:
    """Wait for the run, then write its results and print its summary. Fail if rows are unfinished."""
    wait_until_stopped(run_id)
    print_text(reports.format_summary(run_id))
    if out:
        reports.mark_exported(run_id)
        try:
            reports.export_results(run_id, out)
        except OSError as error:
            again = f"deskhand backlog export {run_id} --out FILE"
            raise DeskhandError(
                f"Cannot write {out}: {error.strerror}. The results are kept: {again}"
            ) from None
        print_text(f"The results are in {out}.")
    if advice := _NEXT.get(reports.get_run_progress(run_id).status):
        raise DeskhandError(advice.format(run_id))
