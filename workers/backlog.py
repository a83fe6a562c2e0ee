"""Starts backlog workers, which are separate low-priority processes, only when there is work."""

from contextlib import suppress

from config.settings import get_settings
from models.backlog import runs
from models.db.engine import UNAVAILABLE_ERRORS
from models.queue import heartbeats
from services import dependencies
from workers.launcher import Launcher
from workers.process import build_command

BACKLOG = "backlog"


def start_backlog_workers(launcher: Launcher) -> None:
    """Start them if they are needed and none is running. Call it about once a second."""
    settings, database = get_settings(), dependencies.get_database()
    with suppress(*UNAVAILABLE_ERRORS):
        with database.autocommit() as tx:
            if (
                not (settings.backlog.schedule or runs.needs_worker(tx))
                or heartbeats.count_healthy_workers(tx)[BACKLOG]
            ):
                return
        with database.begin() as tx:
            heartbeats.record_heartbeat(
                tx, f"{BACKLOG}-starting", BACKLOG
            )  # or another launcher would start them too
        for copy in range(1 if database.is_sqlite else settings.backlog.workers):
            launcher.start_process(f"{BACKLOG}-{copy + 1}", build_command("workers", BACKLOG))
