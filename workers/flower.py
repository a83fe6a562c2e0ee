"""Flower, read-only and behind the API key."""

import signal
import sys

from flower.app import Flower
from flower.options import options
from flower.urls import settings as site

from config.home import get_api_key
from config.settings import get_settings
from connectors.broker.celery_app import get_celery_app
from workers.process import finish_loading

USER = "deskhand"


def run_flower(host: str, port: int) -> None:
    # Set here and not as arguments, which anyone on the machine could read.
    options.basic_auth = [f"{USER}:{get_api_key(get_settings())}"]
    options.address, options.port = host, port
    options.read_only = True
    options.enable_events = False  # `workers.task_events` decides
    options.max_tasks = 20_000
    options.purge_offline_workers = 300
    options.task_runtime_metric_buckets = [0.01, 0.1, 0.5, 1.0, 2.5, 5.0, 10.0, 30.0, 60.0, 120.0]
    flower = Flower(capp=get_celery_app(), options=options, **site)
    finish_loading()
    signal.signal(signal.SIGTERM, lambda *_: sys.exit(0))
    try:
        flower.start_http_server()
        flower.start()
    except KeyboardInterrupt:
        pass
    finally:
        flower.stop()
