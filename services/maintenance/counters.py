"""Updates the counters behind the console and the metrics."""

from models.reports import counters
from services import dependencies


def refresh_counters() -> None:
    counters.update_counters(dependencies.get_database())
