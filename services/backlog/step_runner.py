"""A backlog ticket's step. It decides as a live step does, but may defer its model call for a lower price."""

import json
from datetime import datetime, timedelta

from agent.deadlines import compute_go_live_time
from agent.decisions import AskModel, Continue, Finish, StepDecision, Wait
from agent.llm.failover import DAILY_CAP, list_candidate_models
from agent.llm.protocol import ModelError, ModelRequest, Usage
from agent.llm.request_limits import estimate_prompt_tokens
from agent.loop import decide_step
from agent.router.tiers import CandidateModel
from config.settings import get_settings
from connectors.llm import responses
from connectors.llm.prices import compute_cost_usd, get_peak_end
from models.backlog import deferred_calls
from models.backlog.deferred_calls import DeferredCall
from models.backlog.states import ACTIVE, QUEUED, READY
from models.db.engine import Transaction
from models.providers.model_calls import to_nano
from models.tickets.steps import Step
from services import dependencies
from services.llm.budget import apply_cost_caps, is_near_daily_cap
from services.llm.completion import apply_response, ask_model, prepare_request
from services.steps.inline_tools import execute_inline_calls
lazy from connectors.llm.anthropic_messages import parse_body
lazy from connectors.llm.batches import render_conversation_body

RESERVED_OUTPUT_TOKENS = 1000
DAILY_CAP_WAIT = timedelta(minutes=5)


class BacklogStep:
    def __init__(self, step: Step) -> None:
        self._step, self._state = step, step.state
        self._hold: DeferredCall | None = None
        with dependencies.get_database().autocommit() as tx:
            row = deferred_calls.find_open_row(tx, step.ticket.id)
        # Whoever writes again, or decides on an approval, is waiting now.
        has_news = bool(step.stored_entries and step.state.unread) or bool(step.ticket.unread_decisions)
        self._is_live = row is None or has_news
        self._row = row

    @property
    def is_resuming(self) -> bool:
        """Whether an earlier step deferred a model call and nothing has changed since."""
        state = self._state
        unchanged = self._row is not None and self._row.deferred_at_entry == self._step.stored_entries
        needs_live_step = state.hand_off_reason or state.attempts > get_settings().limits.attempts
        return unchanged and state.run.open and not self._is_live and not needs_live_step

    def decide_step(self) -> StepDecision:
        """Run the playbook's lookups inline, up to the first decision that must be committed."""
        state, settings, tools = self._state, get_settings(), dependencies.get_tools()
        decision = AskModel() if self.is_resuming else decide_step(state, settings, tools)
        while isinstance(decision, Continue) and not self._is_live and execute_inline_calls(self._step):
            decision = decide_step(state, settings, tools)
        if not isinstance(decision, AskModel):
            return decision
        decision = self._ask_model()
        if isinstance(decision, Continue) and not self._is_live:
            execute_inline_calls(self._step)
        return decision

    def _ask_model(self) -> StepDecision:
        row, step, settings = self._row, self._step, get_settings()
        if row is None or self._is_live:
            return ask_model(step)
        if self.is_resuming and row.state != ACTIVE:
            return Wait(None)  # enqueued by something other than its run
        if self.is_resuming and row.answer:
            answer = responses.parse_safely(json.loads(row.answer), parse_body)
            return apply_response(step, deferred_calls.get_call_model(row.call, settings), answer)
        if first := list_candidate_models(
            step.state, settings, dependencies.get_tools(), near_cap=is_near_daily_cap()
        )[:1]:
            self._hold = self._plan_deferral(first[0])
        return Wait(None) if self._hold else ask_model(step)

    def _plan_deferral(self, candidate: CandidateModel) -> DeferredCall | None:
        row, settings = self._row, get_settings()
        assert row is not None
        api, is_running = settings.providers[candidate.tier.provider].api, row.status == "running"
        if not row.live_since and api == "anthropic" and self._batch_attempts < settings.backlog.batch_tries:
            return self._defer_to_batch(candidate)
        if not row.live_since and api == "deepseek" and (cheaper_at := get_peak_end(self._state.now)):
            rate = settings.backlog.live_per_minute
            if cheaper_at < compute_go_live_time(row.started_at, row.due_at, row.tickets_left, rate):
                return self._build_deferred_call(
                    READY, candidate, prepare_request(self._step, candidate), cheaper_at, off_peak=True
                )
        # Under a cap, the run says which calls it can afford: waking a held ticket is its leave.
        if not is_running or (row.max_cost_nano_usd is not None and not self.is_resuming):
            return self._build_deferred_call(READY, candidate, prepare_request(self._step, candidate))
        return None

    @property
    def _batch_attempts(self) -> int:
        return int(self._row.batch_tries) if self._row and self.is_resuming else 0

    def _defer_to_batch(self, candidate: CandidateModel) -> DeferredCall | None:
        request = prepare_request(self._step, candidate)
        try:
            return self._build_deferred_call(
                QUEUED, candidate, apply_cost_caps(self._step, request, batch=True)
            )
        except ModelError as error:
            if error.reason != DAILY_CAP:
                return None
            wait = timedelta(seconds=error.wait_s) * 10 if error.wait_s else DAILY_CAP_WAIT
            return self._build_deferred_call(READY, candidate, request, self._state.now + wait)

    def _build_deferred_call(
        self,
        state: str,
        candidate: CandidateModel,
        request: ModelRequest,
        until: datetime | None = None,
        **marks: bool,
    ) -> DeferredCall:
        usage = Usage(
            cache_write=estimate_prompt_tokens(request),
            output=min(request.output_limit, RESERVED_OUTPUT_TOKENS),
        )
        reserved = to_nano(compute_cost_usd(candidate.tier.model, usage, self._state.now, get_settings()))
        call = deferred_calls.serialise_call(candidate, self._state.run.intent, request.prefix.id) | marks
        if state != QUEUED:
            return DeferredCall(state, call, reserved, not_before=until)

        return DeferredCall(state, call, reserved, render_conversation_body(request))

    def commit_row(self, tx: Transaction, decision: StepDecision) -> None:
        """Update the backlog row, in the transaction that commits the step."""
        row, ticket = self._row, self._step.ticket
        if self._is_live:
            deferred_calls.move_to_live_queue(tx, ticket.id)
        if row is None:
            return
        if self._hold:
            deferred_calls.defer_call(
                tx, row.id, ticket, self._hold, len(self._state.entries), self._batch_attempts
            )
        elif row.deferred_at_entry is not None and (self._is_live or not isinstance(decision, Wait)):
            if row.call.get("off_peak") and not get_peak_end(self._state.now):
                deferred_calls.record_off_peak_saving(tx, row.id, ticket)
            if row.state != ACTIVE or not isinstance(
                decision, Finish
            ):  # a finished row is cleared with the others
                deferred_calls.clear_deferred_call(tx, row.id)
