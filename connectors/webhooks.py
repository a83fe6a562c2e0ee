"""Posts an event to another system, signed as Standard Webhooks specifies."""

import json
from datetime import UTC, datetime
from functools import cache

import httpx2
from standardwebhooks import Webhook

from agent.json_utils import Json
from config.webhooks import Endpoint
from connectors.errors import (
    DeliveryRejectedError,
    RetryableDeliveryError,
    classify_request_error,
    get_retry_after,
)


@cache
def _get_client() -> httpx2.Client:
    return httpx2.Client(limits=httpx2.Limits(max_connections=None))


def post_event(endpoint: Endpoint, event_id: str, event: Json, timeout_s: float) -> None:
    body, now = json.dumps(event, ensure_ascii=False, separators=(",", ":")), datetime.now(UTC)
    headers = {
        "content-type": "application/json",
        "webhook-id": event_id,
        "webhook-timestamp": str(int(now.timestamp())),
        "webhook-signature": Webhook(endpoint.secret.get_secret_value()).sign(event_id, now, body),
    }
    try:
        with _get_client().stream(
            "POST", str(endpoint.url), content=body, headers=headers, timeout=timeout_s
        ) as response:
            next(response.iter_raw(65_536), None)  # a short answer is drained, which keeps the connection
    except httpx2.RequestError as failure:
        raise classify_request_error(failure) from None
    if response.status_code == 410:
        raise DeliveryRejectedError("HTTP 410: the receiver wants no more")
    if not response.is_success:
        raise RetryableDeliveryError(f"HTTP {response.status_code}", get_retry_after(response))
