"""Kombu's filesystem transport, made safe for several processes.

The stock transport exposes partly written messages, uses the shared temporary directory, and keeps filling a
dead subscriber's queue. Here a queue is a directory, a message appears by an atomic rename, and a
subscription lasts only while its owner polls.
"""

import os
import shutil
import time
from contextlib import suppress
from functools import cached_property
from pathlib import Path
from queue import Empty
from typing import Any
from urllib.parse import quote
from uuid import uuid4

from kombu.transport import filesystem, virtual
from kombu.utils.json import dumps, loads

RESUBSCRIBE_S = 5
ABANDONED_S = 60


class Channel(filesystem.Channel):  # type: ignore[misc]
    def __init__(self, *args: Any, **kwargs: Any) -> None:
        super().__init__(*args, **kwargs)
        self._listed: dict[str, list[str]] = {}
        self._subscriptions: dict[str, tuple[Path, str, float]] = {}

    @cached_property
    def root(self) -> Path:
        return Path(self.transport_options["directory"])

    def _get_directory(self, kind: str, name: str) -> Path:
        return self.root / kind / quote(name, safe="")

    def _write_atomically(self, path: Path, text: str) -> None:
        draft = self.root / f"{uuid4().hex}.draft"
        path.parent.mkdir(parents=True, exist_ok=True)
        try:
            draft.write_text(text)
        except OSError:
            draft.unlink(missing_ok=True)
            raise
        draft.replace(path)

    def _put(self, queue: str, payload: Any, **kwargs: Any) -> None:
        self._write_atomically(
            self._get_directory("queues", queue) / f"{time.time_ns()}-{uuid4().hex}", dumps(payload)
        )

    def _list_names(self, directory: Path) -> list[str]:
        try:
            return os.listdir(directory)  # noqa: PTH208 (polled 50 times a second)
        except FileNotFoundError:
            return []

    def _get(self, queue: str) -> Any:
        if (held := self._subscriptions.get(queue)) and time.monotonic() - held[2] > RESUBSCRIBE_S:
            with suppress(OSError):  # a full disk must not end the worker
                self._refresh_subscription(queue, held[0], held[1])
        directory = self._get_directory("queues", queue)
        names = self._listed[queue] = self._listed.get(queue) or sorted(
            self._list_names(directory), reverse=True
        )
        while names:
            path = directory / names.pop()
            # Whoever removes the file owns the message. A power cut can leave one empty.
            with suppress(FileNotFoundError, ValueError):
                text = path.read_text()
                path.unlink()
                return loads(text)
        raise Empty

    def _size(self, queue: str) -> int:
        return len(self._list_names(self._get_directory("queues", queue)))

    def _purge(self, queue: str) -> int:
        size = self._size(queue)
        shutil.rmtree(self._get_directory("queues", queue), ignore_errors=True)
        return size

    def _refresh_subscription(self, queue: str, path: Path, binding: str) -> None:
        self._write_atomically(path, binding)
        self._subscriptions[queue] = (path, binding, time.monotonic())

    def _queue_bind(self, exchange: str, routing_key: str, pattern: str, queue: str) -> None:
        path = self._get_directory("exchanges", exchange) / quote(queue, safe="")
        self._refresh_subscription(queue, path, dumps([routing_key or "", pattern or "", queue]))

    def _delete(self, queue: str, *args: Any, **kwargs: Any) -> None:
        if held := self._subscriptions.pop(queue, None):
            held[0].unlink(missing_ok=True)
        virtual.Channel._delete(self, queue)

    def get_table(self, exchange: str) -> list[Any]:
        directory, table = self._get_directory("exchanges", exchange), []
        for path in map(directory.joinpath, self._list_names(directory)):
            with suppress(FileNotFoundError, ValueError):
                binding = filesystem.exchange_queue_t(*loads(path.read_text()))
                if time.time() - path.stat().st_mtime < ABANDONED_S:
                    table.append(binding)
                else:
                    path.unlink()
                    self._purge(binding.queue)
        return table


class Transport(filesystem.Transport):  # type: ignore[misc]
    Channel = Channel
