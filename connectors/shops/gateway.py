"""The HTTP client of a hosted shop: token, rate limit, and classification of failures."""

import random
import time
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, Literal

import httpx2
import structlog

from agent.json_utils import Json
from agent.retries import RetryAfterError, compute_backoff
from agent.shop import ShopUnavailableError
from config.errors import DeskhandError
from connectors.tokens import SharedToken
from models.db.engine import Database
from models.providers import rate_limits
from models.providers.rate_limits import RateLimit

log = structlog.get_logger()

# A write and the reads that belong to it never queue: the check before them has already reserved capacity.
Purpose = Literal["read", "sync", "read_for_write", "write"]
RETRY_TIMEOUT_S: dict[Purpose, float] = {"read": 3, "sync": 120, "read_for_write": 3, "write": 3}
TIMEOUT_S: dict[Purpose, float] = {"read": 4, "sync": 30, "read_for_write": 4, "write": 12}
TOKEN_TIMEOUT_S = 8
MAX_FAULTS = 3
_NOT_SENT = (httpx2.ConnectError, httpx2.ConnectTimeout, httpx2.PoolTimeout)


class ShopRejectedError(DeskhandError):
    """The shop rejected the request, and would do so again."""

    def __init__(self, message: str, status: int | None = None) -> None:
        super().__init__(message)
        self.status = status


class ShopThrottledError(RetryAfterError):
    wait_s: float

    def __init__(self, wait_s: float) -> None:
        self.wait_s = wait_s


class OutcomeUnknownError(Exception):
    """The request may or may not have had its effect."""


@dataclass(frozen=True, slots=True)
class Dialect:
    """`read` returns a response's content, or raises one of this module's errors."""

    headers: Callable[[str], dict[str, str]]
    read: Callable[[httpx2.Response], Json]


class Gateway:
    def __init__(self, database: Database, url: str, limit: RateLimit, dialect: Dialect) -> None:
        self._database, self._limit, self._dialect = database, limit, dialect
        self._http = httpx2.Client(base_url=url)

    def request_token(self, path: str, **request: Any) -> Json:
        try:
            response = self._http.post(path, timeout=TOKEN_TIMEOUT_S, **request)
        except httpx2.TransportError:
            raise ShopUnavailableError from None
        if response.status_code == 429 or response.is_server_error:
            raise ShopUnavailableError
        if not response.is_success:
            raise ShopRejectedError(
                f"The shop gave no token (HTTP {response.status_code}). Check the app's credentials."
            )
        grant: Json = response.json()
        return grant

    def send_request(
        self,
        token: SharedToken | str,
        purpose: Purpose,
        method: str,
        path: str,
        cost: float = 1,
        **request: Any,
    ) -> Json:
        """Only a write raises `OutcomeUnknownError`.

        It is retried only if the shop certainly did not process it.
        """
        gives_up_at, faults, renewed = time.monotonic() + RETRY_TIMEOUT_S[purpose], 0, False
        while True:
            secret = token if isinstance(token, str) else token.get_token()
            try:
                self._acquire_capacity(purpose, cost)
                return self._send_once(secret, purpose, method, path, request)
            except ShopRejectedError as refusal:
                if refusal.status != 401 or renewed or isinstance(token, str):
                    raise
                token.invalidate_token(secret)
                renewed, wait_s = True, 0.0
            except ShopThrottledError as throttled:
                wait_s = throttled.wait_s + random.uniform(0, 0.1)
            except (OutcomeUnknownError, *_NOT_SENT) as fault:
                if purpose == "write" and isinstance(fault, OutcomeUnknownError):
                    raise
                log.warning("shop_fault", cause=type(fault).__name__)
                faults, wait_s = faults + 1, compute_backoff(faults + 1, base_s=0.2, jitter=0.75)
            if faults == MAX_FAULTS or time.monotonic() + wait_s > gives_up_at:
                raise ShopUnavailableError
            time.sleep(wait_s)

    def reconcile_cost(self, cost: float) -> None:
        """Add usage that was not acquired beforehand. `cost` may be negative."""
        with self._database.begin() as tx:
            rate_limits.reconcile_usage(tx, self._limit, cost)

    def _acquire_capacity(self, purpose: Purpose, cost: float) -> None:
        wait_s = rate_limits.acquire_capacity(
            self._database, self._limit, cost, live=purpose != "sync", reserve_slot=False
        )
        if wait_s and purpose in ("read", "sync"):
            raise ShopThrottledError(wait_s)
        if wait_s:
            self.reconcile_cost(cost)

    def _send_once(self, secret: str, purpose: Purpose, method: str, path: str, request: Json) -> Json:
        headers = self._dialect.headers(secret)
        try:
            response = self._http.request(
                method, path, headers=headers, timeout=TIMEOUT_S[purpose], **request
            )
            if response.is_server_error:
                raise OutcomeUnknownError
            return self._dialect.read(response)
        except _NOT_SENT:
            raise
        except httpx2.RequestError, ValueError:  # the latter for a body that is not JSON
            raise OutcomeUnknownError from None
