"""The Message Batches API, on top of the scripted model. It refuses what the real one refuses."""

import json
import random
import re
import threading
from collections import Counter
from dataclasses import dataclass, field
from datetime import UTC, datetime, timedelta
from uuid import uuid4

from tests.support import anthropic_api
from tests.support.http_server import Response
from tests.support.model_server import ModelServer
from tests.support.scripts import RequestRejectedError, require_valid

ROOT = "/v1/messages/batches"
OUTCOMES = ("succeeded", "errored", "canceled", "expired")


@dataclass
class Batch:
    requests: list
    size: int
    id: str = field(default_factory=lambda: f"msgbatch_{uuid4().hex}")
    created_at: datetime = field(default_factory=lambda: datetime.now(UTC))
    status: str = "in_progress"
    counts: Counter = field(default_factory=Counter)
    results: bytes = b""


class BatchServer(ModelServer):
    """A batch is worked on in the background, and shows nothing until it ends.

    Clear `flowing` to keep batches in progress. A cancelled batch keeps its first `done_when_cancelled`
    results. `fate(params)` may return "expired" or an HTTP status for an item. `on_create(create)` wraps
    the creation of a batch, to refuse it or lose its answer.
    """

    def __init__(self, *arguments, **options):
        super().__init__(*arguments, **options)
        self.batches = {}
        self.live_calls = 0
        self.flowing = threading.Event()
        self.flowing.set()
        self.done_when_cancelled = 0
        self.fate = lambda params: None
        self.on_create = lambda create: create()

    @property
    def billed_in_batches(self):
        return sum(batch.counts["succeeded"] for batch in self.batches.values())

    def route_request(self, request, api):
        if not request.path.startswith(ROOT):
            self.live_calls += request.method == "POST" and b'"report_verdict"' not in request.body
            return super().route_request(request, api)
        batch_id, _, verb = request.path.removeprefix(ROOT).strip("/").partition("/")
        if not batch_id and request.method == "POST":
            require_valid(request.headers["content-type"] == "application/json", "content-type must be JSON")
            require_valid(len(request.body) <= 256_000_000, "Request exceeds the maximum size", 413)
            return self.on_create(lambda: Response(self._serialise_batch(self.create_batch(request.json()))))
        if not batch_id:
            return self._list_batches(request.query)
        require_valid(batch := self.batches.get(batch_id), "Not Found", 404)
        if (request.method, verb) == ("GET", "results"):
            require_valid(batch.status == "ended", "The batch has not ended")
            return Response(batch.results, headers={"content-type": "application/x-jsonl"})
        if (request.method, verb) == ("POST", "cancel"):
            require_valid(batch.status != "ended", "The batch has already ended")
            batch.status = "canceling"
        else:
            require_valid((request.method, verb) == ("GET", ""), "Not Found", 404)
        return Response(self._serialise_batch(batch))

    def create_batch(self, body):
        require_valid(body.keys() == {"requests"}, "Extra inputs are not permitted")
        requests = body["requests"]
        require_valid(1 <= len(requests) <= 100_000, "requests: List should have 1 to 100000 items")
        for item in requests:
            require_valid(item.keys() == {"custom_id", "params"}, "requests: Extra inputs are not permitted")
            require_valid(
                re.fullmatch(r"[a-zA-Z0-9_-]{1,64}", item["custom_id"]),
                "custom_id: String should match pattern",
            )
        require_valid(
            len({item["custom_id"] for item in requests}) == len(requests), "custom_id must be unique"
        )
        batch = Batch(requests, len(requests))
        self.batches[batch.id] = batch
        threading.Thread(target=self._process_batch, args=(batch,), daemon=True).start()
        return batch

    def _process_batch(self, batch):
        while batch.status == "in_progress" and not self.flowing.wait(0.02):
            pass
        lines, counts = [], Counter()
        for index, item in enumerate(batch.requests):
            is_cancelled = batch.status == "canceling" and index >= self.done_when_cancelled
            result = {"type": "canceled"} if is_cancelled else self._build_result(item["params"])
            counts[result["type"]] += 1
            lines.append(json.dumps({"custom_id": item["custom_id"], "result": result}, ensure_ascii=False))
        random.Random(0).shuffle(lines)
        batch.results, batch.counts = "".join(f"{line}\n" for line in lines).encode(), counts
        batch.requests, batch.status = [], "ended"

    def _build_result(self, params):
        fate = self.fate(params)
        if fate == "expired":
            return {"type": "expired"}
        try:
            require_valid(params.get("max_tokens") != 0, "max_tokens: 0 is not supported in batches")
            response = (
                Response(anthropic_api.error(fate, "Failed"), fate) if fate else self.complete_request(params)
            )
        except RequestRejectedError as rejection:
            self.rejections.append(str(rejection))
            response = Response(anthropic_api.error(rejection.status, str(rejection)), rejection.status)
        if response.status != 200:
            return {"type": "errored", "error": response.body}
        response.body["usage"]["service_tier"] = "batch"
        return {"type": "succeeded", "message": response.body}

    def _list_batches(self, query):
        limit, newest_first = int(query.get("limit", 20)), list(self.batches)[::-1]
        require_valid(1 <= limit <= 1000, "limit: Input should be between 1 and 1000")
        rest = (
            newest_first[newest_first.index(query["after_id"]) + 1 :] if "after_id" in query else newest_first
        )
        page = rest[:limit]
        ends = {"first_id": page[0] if page else None, "last_id": page[-1] if page else None}
        return Response(
            {
                "data": [self._serialise_batch(self.batches[each]) for each in page],
                "has_more": len(rest) > limit,
            }
            | ends
        )

    def _serialise_batch(self, batch):
        status = batch.status
        ended = status == "ended"
        counts = {name: batch.counts[name] if ended else 0 for name in OUTCOMES}
        return {
            "id": batch.id,
            "type": "message_batch",
            "processing_status": status,
            "request_counts": {"processing": 0 if ended else batch.size} | counts,
            "created_at": batch.created_at.isoformat(),
            "expires_at": (batch.created_at + timedelta(hours=24)).isoformat(),
            "ended_at": datetime.now(UTC).isoformat() if ended else None,
            "archived_at": None,
            "cancel_initiated_at": None,
            "results_url": f"{self.url}{ROOT}/{batch.id}/results" if ended else None,
        }
