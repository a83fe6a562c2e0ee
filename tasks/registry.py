"""The Celery tasks by name, in the order in which a ticket meets them."""

from celery import Celery

from services.backlog.batches import poll_batch
from services.helpdesks.sync import sync_thread
from services.outbox.dispatcher import send_delivery
from services.steps.runner import run_step
from services.tools.executor import run_tool_call
from tasks.base import TaskFailed, TaskFunction, wrap_task

TASKS: dict[str, TaskFunction] = {
    "read_thread": sync_thread,
    "step": run_step,
    "tool": run_tool_call,
    "batch": poll_batch,
    "deliver": send_delivery,
}


def register_tasks(app: Celery) -> None:
    for name, function in TASKS.items():
        app.task(name=name, shared=False, throws=(TaskFailed,))(wrap_task(function))
