"""One Celery worker in one role."""

import os
import socket
from contextlib import suppress

import structlog
from celery import signals
from sqlalchemy.exc import SQLAlchemyError

from agent.languages import preload_detector
from config.settings import get_settings
from connectors.broker.celery_app import get_celery_app
from models.queue import heartbeats
from services import dependencies
from tasks.periodic import PERIODIC_JOBS
from tasks.registry import register_tasks
from workers.preflight import run_preflight
from workers.process import finish_loading
from workers.roles import ROLES
from workers.scheduler import schedule_job, stop_jobs
from workers.time_limits import ToolRequest
from workers.watchdog import CHECK_S, ConsumerWatchdog, exit_if_stuck

log = structlog.get_logger()
HEARTBEAT_INTERVAL_S = 2
DATABASE_TIMEOUT_S = 60


def run_worker(role: str) -> None:
    settings, app = get_settings(), get_celery_app()
    name = f"{role}-{os.getpid()}@{socket.gethostname()}"
    if role in ("steps", "backlog"):
        preload_detector()
        for provider in run_preflight(settings):
            dependencies.get_model_client(provider)
    dependencies.get_tools()
    register_tasks(app)
    dependencies.get_database().timeout_s = DATABASE_TIMEOUT_S
    forks = ROLES[role].pool == "prefork"
    if forks:
        app.tasks["tool"].Request = ToolRequest
    else:
        app.events.dispatcher_cls = "workers.events:BatchingDispatcher"

    watchdog = ConsumerWatchdog(ROLES[role].queues)

    def send_heartbeat() -> None:
        with dependencies.get_database().begin() as tx:
            heartbeats.record_heartbeat(tx, name, role, is_stalled=watchdog.is_stalled)

    def on_ready(**_: object) -> None:
        log.info("worker_ready", worker=name)
        if role == "backlog":
            os.nice(settings.backlog.nice)
        schedule_job(watchdog.check_progress, CHECK_S)
        schedule_job(send_heartbeat, HEARTBEAT_INTERVAL_S)
        if not forks:
            schedule_job(exit_if_stuck, CHECK_S)
        for job in PERIODIC_JOBS:
            if role in job.roles:
                schedule_job(job.function, job.interval_s)

    def on_shutdown(**_: object) -> None:
        stop_jobs()
        dependencies.get_database().timeout_s = 0
        with suppress(SQLAlchemyError), dependencies.get_database().begin() as tx:
            heartbeats.delete_heartbeat(tx, name)

    signals.setup_logging.connect(lambda **_: None, weak=False)  # keeps ours
    signals.worker_process_init.connect(lambda **_: dependencies.get_database().reset_pool(), weak=False)
    signals.worker_ready.connect(on_ready, weak=False)
    signals.worker_shutdown.connect(on_shutdown, weak=False)

    os.environ.setdefault("C_FORCE_ROOT", "1")  # the danger that Celery warns of is pickle, which is off
    concurrency_by_role = {
        "reads": settings.workers.read_concurrency,
        "custom": settings.workers.custom_concurrency,
    }
    worker = app.Worker(
        hostname=name,
        queues=ROLES[role].queues,
        pool_cls=ROLES[role].pool,
        concurrency=concurrency_by_role.get(role, settings.workers.concurrency),
        # Without an event loop, a worker that has used up its prefetch sleeps for two seconds.
        prefetch_multiplier=1 if forks and settings.broker_url else 32 if forks else 4,
        task_events=settings.workers.task_events and role != "backlog",  # they would swamp Flower
        without_gossip=True,
        without_mingle=True,
        quiet=True,
    )
    finish_loading()
    worker.start()
