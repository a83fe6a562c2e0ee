"""Runs periodic jobs in background threads."""

import threading
from collections.abc import Callable

import structlog

log = structlog.get_logger()
_stopping = threading.Event()


def schedule_job(job: Callable[[], None], interval_s: float) -> None:
    """Run `job` now, and again `interval_s` seconds after each run, until `stop_jobs`."""

    def run_loop() -> None:
        while not _stopping.is_set():
            try:
                job()
            except Exception:
                log.warning("periodic_job_failed", job=job.__name__, exc_info=True)
            _stopping.wait(interval_s)

    threading.Thread(target=run_loop, daemon=True).start()


def stop_jobs() -> None:
    _stopping.set()
