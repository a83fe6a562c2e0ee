"""Polls one batch: creates it, recovers it after a crash, cancels it or collects its results.

The API has no idempotency key, so `sent_at` is committed before the batch is created. A batch that was sent
but has no id is searched for at the provider, and is sent again only when it is certainly absent.
"""

import json
from collections.abc import Iterator
from datetime import timedelta
from itertools import islice

import structlog

from agent.llm.protocol import ModelError, ProviderRejectedError, TransientModelError, Usage
from config.settings import get_settings
from connectors.llm import responses
from connectors.llm.prices import compute_cost_usd
from models.backlog import batches, deferred_calls, runs
from models.backlog.batches import RowResult
from models.db.engine import AnyRow
from models.providers import model_calls
from models.queue import leases
from models.queue.leases import Lease
from models.tables.backlog import batches as batch_table
from models.tables.base import utcnow
from models.tickets import prompt_prefixes
from services import dependencies
from services.lease_renewal import hold_lease
from services.timeouts import enforce_timeout
lazy from connectors.llm.anthropic_messages import AnthropicModel, parse_body
lazy from connectors.llm.batches import BatchNotCreatedError, BatchResult, MessageBatches, render_shared_body

log = structlog.get_logger()
CLOCK_SKEW = timedelta(minutes=10)
GIVE_UP_AFTER = timedelta(days=2)
RESULTS_PER_TRANSACTION = 100
NO_MORE_BATCHES = 1000


def poll_batch(batch_id: int) -> None:
    with dependencies.get_database().autocommit() as tx:
        claimed = leases.claim_row(tx, batch_table, batch_id)
    if claimed is None:
        return
    lease, batch = claimed
    structlog.contextvars.bind_contextvars(batch_id=batch_id, run_id=batch.run_id)
    age, asked_wait_s = utcnow() - batch.created_at, 0.0
    with hold_lease(lease):
        try:
            ended = _BatchPoll(lease, batch).run_stage()
        except ModelError as error:
            log.warning("batch_call_failed", reason=error.reason)
            ended, asked_wait_s = age > GIVE_UP_AFTER, error.wait_s or 0
        wait_s = max(asked_wait_s, min(get_settings().backlog.batch_poll_s, age.total_seconds() / 10))
        with dependencies.get_database().begin() as tx:
            later = (
                {"ended_at": utcnow()}
                if ended
                else leases.get_due_values(utcnow() + timedelta(seconds=wait_s))
            )
            leases.release_lease(tx, lease, **leases.IDLE | later)
            if ended:
                unanswered = [
                    RowResult(row_id, tries=1) for row_id in batches.get_uncollected_rows(tx, batch_id)
                ]
                batches.store_results(tx, batch_id, unanswered)


class _BatchPoll:
    """Each stage returns whether the batch has ended. Its remaining rows then return to their tickets."""

    def __init__(self, lease: Lease, batch: AnyRow) -> None:
        model = (
            dependencies.get_model_client(batch.provider)
            if batch.provider in get_settings().providers
            else None
        )
        if not isinstance(model, AnthropicModel):
            raise ProviderRejectedError("provider_removed")
        self._api = MessageBatches(model.client)
        self._lease, self._batch = lease, batch
        with dependencies.get_database().autocommit() as tx:
            run = runs.get_run(tx, batch.run_id)
        self._is_unwanted = bool(run.live_since) or run.status in ("cancelling", "cancelled", "finished")
        self._is_paused = run.status == "paused"

    def run_stage(self) -> bool:
        if self._batch.external_id:
            return self._check_status(self._batch.external_id)
        if self._batch.sent_at:
            return self._recover_batch()
        return self._is_unwanted or (not self._is_paused and self._create_batch())

    def _update_batch(self, **values: object) -> None:
        with dependencies.get_database().begin() as tx:
            leases.update_leased_row(tx, self._lease, **values)

    def _create_batch(self) -> bool:
        if not (requests := self._load_requests()):
            return True
        self._update_batch(sent_at=utcnow(), size=len(requests), missing_since=None)
        try:
            with enforce_timeout(get_settings().limits.model_timeout_s):
                external_id = self._api.create_batch(requests)
        except TimeoutError:
            raise TransientModelError("deadline") from None
        except BatchNotCreatedError:
            self._update_batch(sent_at=None)
            raise
        except ProviderRejectedError as error:
            return self._fall_back_to_live(error)
        self._update_batch(external_id=external_id)
        log.info("batch_created", size=len(requests))
        return False

    def _load_requests(self) -> list[tuple[str, bytes, str]]:
        with dependencies.get_database().autocommit() as tx:
            found = batches.list_batch_requests(tx, self._batch.id)
            calls = {(row.call["tier"], row.call["prefix"]): row.call for row in found}
            shared = {
                key: render_shared_body(
                    deferred_calls.get_call_model(call, get_settings()).tier,
                    prompt_prefixes.load_prefix(tx, call["prefix"]),
                )
                for key, call in calls.items()
            }
        token = self._batch.token
        return [
            (f"{token}-{row.id}", shared[row.call["tier"], row.call["prefix"]], row.request) for row in found
        ]

    def _fall_back_to_live(self, error: ModelError) -> bool:
        """Return the rows for live calls, as is needed behind a gateway that has no batch API."""
        with dependencies.get_database().begin() as tx:
            runs.update_run(tx, self._batch.run_id, batch_problem=error.reason)
            leases.update_leased_row(tx, self._lease, sent_at=None)
            refused = [
                RowResult(each, tries=NO_MORE_BATCHES)
                for each in batches.get_uncollected_rows(tx, self._batch.id)
            ]
            batches.store_results(tx, self._batch.id, refused)
        log.warning("batch_refused", reason=error.reason)
        return True

    def _recover_batch(self) -> bool:
        """Find the batch at the provider.

        A listing has only times and sizes, so ownership is known once it has ended.
        """
        batch, settings = self._batch, get_settings()
        latest = batch.sent_at + timedelta(seconds=settings.limits.model_timeout_s) + CLOCK_SKEW
        listed = self._api.list_batches_since(batch.sent_at - CLOCK_SKEW)
        alike = [each for each in listed if each.size == batch.size and each.created_at <= latest]
        excluded_batch_ids = list(batch.excluded_batch_ids or ())
        with dependencies.get_database().autocommit() as tx:
            known = batches.get_known_batch_ids(tx, [each.id for each in alike])
        suspects = [each for each in alike if each.id not in known and each.id not in excluded_batch_ids]
        for suspect in [each for each in suspects if each.status == "ended"]:
            if any(
                item.custom_id.startswith(batch.token)
                for item in islice(self._api.iter_results(suspect.id), 1)
            ):
                self._update_batch(external_id=suspect.id)
                log.info("batch_found")
                return self._collect_results(suspect.id)
            excluded_batch_ids.append(suspect.id)
            self._update_batch(excluded_batch_ids=excluded_batch_ids)
        if any(each.status != "ended" for each in suspects):
            return False
        # The provider may still be taking in what was sent.
        if not batch.missing_since:
            self._update_batch(missing_since=utcnow())
        elif (utcnow() - batch.missing_since).total_seconds() >= settings.backlog.lost_batch_wait_s:
            self._update_batch(sent_at=None)
        return False

    def _check_status(self, external_id: str) -> bool:
        try:
            status = self._api.get_batch(external_id).status
        except ProviderRejectedError as error:
            if error.reason == "http_404":  # deleted, or made under another workspace's key
                return True
            raise
        if status == "in_progress" and self._is_unwanted:
            self._api.cancel_batch(external_id)
        return status == "ended" and self._collect_results(external_id)

    def _collect_results(self, external_id: str) -> bool:
        """Record each result's cost in the transaction that removes its row from the batch, and so exactly
        once.
        """
        with dependencies.get_database().autocommit() as tx:
            awaited = batches.get_uncollected_rows(tx, self._batch.id)
        results = self._iter_results(external_id, awaited)
        while some := list(islice(results, RESULTS_PER_TRANSACTION)):
            with dependencies.get_database().begin() as tx:
                leases.update_leased_row(tx, self._lease, external_id=external_id)
                model_calls.record_model_calls(tx, [(ticket_id, call) for ticket_id, call, _ in some])
                batches.store_results(tx, self._batch.id, [returned for _, _, returned in some])
        log.info("batch_collected")
        return True

    def _iter_results(
        self, external_id: str, awaited: dict[int, AnyRow]
    ) -> Iterator[tuple[int, model_calls.ModelCall, RowResult]]:
        by_custom_id = {f"{self._batch.token}-{row_id}": row for row_id, row in awaited.items()}
        for item in self._api.iter_results(external_id):
            if row := by_custom_id.pop(item.custom_id, None):
                yield row.ticket_id, *_price_result(item, row, self._batch)


def _price_result(item: BatchResult, row: AnyRow, batch: AnyRow) -> tuple[model_calls.ModelCall, RowResult]:
    outcome, usage, message = f"batch_{item.outcome}", Usage(), None
    tries = {"canceled": 0, "invalid": NO_MORE_BATCHES}.get(item.outcome, 1)
    if item.outcome == "succeeded":
        try:
            answer = responses.parse_safely(item.message, parse_body)
            outcome, usage, message = answer.stop, answer.usage, json.dumps(item.message)
        except ModelError as error:
            outcome, usage, tries = error.reason, error.usage, NO_MORE_BATCHES
    settings = get_settings()
    candidate = deferred_calls.get_call_model(row.call, settings)
    cost, in_full = (
        compute_cost_usd(candidate.tier.model, usage, batch.created_at, settings, batch=each)
        for each in (True, False)
    )
    call = model_calls.ModelCall(candidate, row.call["intent"], outcome, usage, 0, cost)
    return call, RowResult(
        row.id, message, tries, model_calls.to_nano(cost), model_calls.to_nano(in_full - cost)
    )
