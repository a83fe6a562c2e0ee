"""Errors of a request to a helpdesk or webhook endpoint, classified by how they are handled."""

import httpx2

from agent.retries import RetryAfterError, parse_retry_after
from config.errors import DeskhandError

MAX_WAIT_S = 3600


class DeliveryError(DeskhandError):
    """The message is shown to operators, so it never quotes the remote response."""


class RetryableDeliveryError(DeliveryError, RetryAfterError):
    """The request had no effect, and may succeed later."""

    def __init__(self, message: str, wait_s: float | None = None) -> None:
        super().__init__(message)
        self.wait_s = wait_s


class DeliveryUnknownError(RetryableDeliveryError):
    """The request may have had its effect."""


class DeliveryThrottledError(RetryableDeliveryError):
    """A rate limit delays the request. This does not count as a failure."""


class DeliveryRejectedError(DeliveryError):
    """Repeating the request would not help."""


def get_retry_after(response: httpx2.Response) -> float | None:
    return parse_retry_after(response.headers.get("retry-after"), MAX_WAIT_S)


def classify_request_error(failure: httpx2.RequestError) -> RetryableDeliveryError:
    if isinstance(failure, httpx2.ConnectError | httpx2.ConnectTimeout | httpx2.PoolTimeout):
        return RetryableDeliveryError("cannot connect")
    return DeliveryUnknownError(f"no answer ({type(failure).__name__})")
