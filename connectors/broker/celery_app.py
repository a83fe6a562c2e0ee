"""The Celery app. Task messages carry only row ids, so the broker need not be durable."""

from functools import cache

from celery import Celery

from agent.json_utils import Json
from config.home import ensure_home
from config.settings import Settings, get_settings

# The task that works on a row of each table.
TASK_FOR_TABLE = {
    "tickets": "step",
    "tool_calls": "tool",
    "outbox": "deliver",
    "threads": "read_thread",
    "batches": "batch",
}


def _get_broker_options(settings: Settings) -> Json:
    if settings.broker_url:
        timeouts = {"socket_timeout": 5, "socket_connect_timeout": 2, "socket_keepalive": True}
        return {
            "broker_url": settings.broker_url,
            "broker_transport_options": timeouts
            # Redis keeps no copy of a message that a worker has taken: the sweeper covers its loss.
            | {"max_connections": 1000, "ack_emulation": False, "priority_steps": [0]},
        }
    return {
        "broker_url": "filesystem://localhost",
        "broker_transport": "connectors.broker.filesystem_transport:Transport",
        "broker_transport_options": {
            "directory": str(ensure_home(settings) / "broker"),
            "polling_interval": 0.02,
        },
    }


@cache
def get_celery_app() -> Celery:
    settings = get_settings()
    app = Celery("deskhand", fixups=[])
    app.conf.update(
        **_get_broker_options(settings),
        broker_connection_retry_on_startup=True,
        broker_connection_max_retries=None,
        task_default_queue="steps",
        task_ignore_result=True,
        result_backend_thread_safe=True,  # there is none, and Celery would build one for each greenlet
        task_publish_retry=False,
        worker_send_task_events=settings.workers.task_events,
        worker_redirect_stdouts=False,
    )
    return app
