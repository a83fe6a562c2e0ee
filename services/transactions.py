"""Transactions that publish their task messages after the commit."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager

from connectors.broker import publisher
from models.db.engine import TaskMessage, Transaction
from models.queue import names
from services import dependencies


@contextmanager
def begin_transaction() -> Iterator[Transaction]:
    with dependencies.get_database().begin() as tx:
        yield tx
    publish_messages(tx.task_messages)


def publish_messages(task_messages: Sequence[TaskMessage]) -> None:
    custom_names = {message.name for message in task_messages if message.queue == names.CUSTOM}
    tools = dependencies.get_tools() if custom_names else {}
    publisher.publish_messages(task_messages, {name: tools[name] for name in tools if name in custom_names})
