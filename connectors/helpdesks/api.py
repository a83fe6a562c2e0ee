"""An HTTP client for one helpdesk, within rate limits that all workers share."""

import time
from collections import Counter
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from contextvars import ContextVar
from typing import Any

import httpx2
import structlog

from config.helpdesks import HelpdeskSettings
from connectors.errors import (
    DeliveryRejectedError,
    DeliveryThrottledError,
    DeliveryUnknownError,
    RetryableDeliveryError,
    classify_request_error,
    get_retry_after,
)
from connectors.tokens import SharedToken
from models.db.engine import Database
from models.delivery import threads
from models.providers import rate_limits
from models.providers.rate_limits import RateLimit

log = structlog.get_logger()
# The rest of a vendor's limit is room for the limiter's burst, and for the pages of a long thread.
SHARE_OF_LIMIT = 0.9
DEFAULT_BACK_OFF_S = 10
MAX_THREAD_PAGES = 50  # of a longer thread, the latest pages are read

_used: ContextVar[Counter[RateLimit] | None] = ContextVar("used", default=None)


def create_limit(bucket: str, vendors_per_minute: int) -> RateLimit:
    return RateLimit(f"helpdesk:{bucket}", vendors_per_minute * SHARE_OF_LIMIT)


@contextmanager
def translate_parse_errors() -> Iterator[None]:
    """Raise `DeliveryUnknownError` for a malformed response, such as a proxy's page: the request may have
    succeeded.
    """
    try:
        yield
    except LookupError, TypeError, ValueError, AttributeError:
        log.warning("helpdesk_answer_not_understood", exc_info=True)
        raise DeliveryUnknownError("its answer was not understood") from None


class HelpdeskApi:
    def __init__(
        self,
        name: str,
        helpdesk_settings: HelpdeskSettings,
        database: Database,
        *,
        prefix: str,
        headers: Mapping[str, str] | None = None,
        token: SharedToken | None = None,
        writes_per_minute: int | None = None,
    ) -> None:
        self._database, self._token = database, token
        self._all = create_limit(name, helpdesk_settings.requests_per_minute)
        self._writes = create_limit(f"{name}:writes", writes_per_minute or 0)
        self.client = httpx2.Client(
            base_url=helpdesk_settings.base_url + prefix,
            headers=headers,
            timeout=helpdesk_settings.timeout_s,
            limits=httpx2.Limits(max_connections=None),
        )

    @contextmanager
    def reserve_requests(
        self, reads: int, writes: int = 0, *, live: bool = True, wait: bool = False
    ) -> Iterator[None]:
        """Acquire capacity for all of a job's requests, so that no wait separates reading a thread from
        posting to it.

        Raises `DeliveryThrottledError` unless `wait` is set. Actual usage is reconciled afterwards.
        """
        paid = {self._all: reads + writes} | ({self._writes: writes} if writes else {})
        if wait:
            self._wait_for_capacity(paid, live=live)
        elif wait_s := rate_limits.acquire_capacities(self._database, paid, live=live):
            raise DeliveryThrottledError("waiting for the rate limit", wait_s)
        used: Counter[RateLimit] = Counter()
        outer = _used.set(used)
        try:
            with translate_parse_errors():
                yield
        finally:
            _used.reset(outer)
            used.subtract(paid)
            if owed := [each for each in (self._all, self._writes) if used[each] and each.per_minute]:
                with self._database.begin() as tx:
                    for each in owed:
                        rate_limits.reconcile_usage(tx, each, used[each])

    def get_json(
        self, path: str, params: Mapping[str, Any] | None = None, *, also: RateLimit | None = None
    ) -> Any:
        """`also` is an additional limit of that endpoint."""
        if also:
            self._wait_for_capacity({also: 1}, live=True)
        return self.request_json("GET", path, params=params)

    def request_json(self, method: str, path: str, **options: Any) -> Any:
        response = self._send_authorised(method, path, options)
        if response.status_code == 401 and self._token:  # revoked before its time
            response = self._send_authorised(method, path, options)
        return self.parse_response(response)

    def send_request(self, method: str, path: str, **options: Any) -> httpx2.Response:
        try:
            return self.client.request(method, path, **options)
        except httpx2.RequestError as failure:
            raise classify_request_error(failure) from None

    def parse_response(self, response: httpx2.Response) -> Any:
        status = response.status_code
        if response.is_success:
            return response.json() if response.content else None
        if status == 429:
            wait_s = get_retry_after(response) or DEFAULT_BACK_OFF_S
            with self._database.begin() as tx:
                threads.pause_rate_limit(tx, self._all, wait_s)
            raise DeliveryThrottledError("HTTP 429", wait_s)
        if status in (401, 403):
            raise RetryableDeliveryError(f"HTTP {status}: the credentials were refused, or lack a right")
        if status == 409:
            raise RetryableDeliveryError("HTTP 409: the thread changed meanwhile")
        if status >= 500 or status == 408:
            raise DeliveryUnknownError(f"HTTP {status}", get_retry_after(response))
        raise (
            RetryableDeliveryError(f"HTTP {status}: check base_url")
            if status < 400
            else DeliveryRejectedError(f"HTTP {status}")
        )

    def _send_authorised(self, method: str, path: str, options: dict[str, Any]) -> httpx2.Response:
        cost = {self._all: 1} | ({} if method == "GET" else {self._writes: 1})
        if (used := _used.get()) is None:
            self._wait_for_capacity(cost, live=True)
        else:
            used.update(cost)
        if self._token is None:
            return self.send_request(method, path, **options)
        token = self._token.get_token()
        response = self.send_request(method, path, headers={"Authorization": f"Bearer {token}"}, **options)
        if response.status_code == 401:
            self._token.invalidate_token(token)
        return response

    def _wait_for_capacity(self, costs: Mapping[RateLimit, float], *, live: bool) -> None:
        while wait_s := rate_limits.acquire_capacities(self._database, costs, live=live):
            time.sleep(wait_s)
