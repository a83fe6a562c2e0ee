"""Lets a process run one crash suspect at a time.

A crash costs every row in that process an attempt. A row on its last attempts is a suspect: it is claimed
only while the process runs no other suspect, so that one row's crashes cannot exhaust another's attempts.
"""

import threading
import time

from sqlalchemy import ColumnElement, Table, bindparam

from agent.json_utils import Json
from config.settings import get_settings

ISOLATED_ATTEMPTS = 2  # two, so that one unrelated crash is never enough to blame a row
type RowKey = tuple[str, int]


def build_suspect_condition(table: Table) -> ColumnElement[bool]:
    """Return the condition that a row is a suspect. Its parameters are `get_suspect_bounds()`."""
    return table.c.attempts.between(bindparam("min_attempts"), bindparam("max_attempts"))


def get_suspect_bounds() -> Json:
    limit = get_settings().limits.attempts
    return {"min_attempts": max(1, limit - ISOLATED_ATTEMPTS), "max_attempts": limit - 1}


class SuspectSlot:
    """A mutex that expires with its holder's lease, since a task can fail before it releases the slot."""

    def __init__(self) -> None:
        self._mutex = threading.Lock()
        self._holder: RowKey | None = None
        self._expires_at = 0.0

    def try_acquire(self, key: RowKey) -> bool:
        with self._mutex:
            if self._holder not in (None, key) and time.monotonic() < self._expires_at:
                return False
            self._holder = key
            self.renew_lease(key)
            return True

    def renew_lease(self, key: RowKey) -> None:
        if self._holder == key:
            self._expires_at = time.monotonic() + get_settings().workers.lease_s

    def release_slot(self, key: RowKey) -> None:
        with self._mutex:
            if self._holder == key:
                self._holder = None


suspect_slot = SuspectSlot()
