"""Summarises a long conversation on the `batch` route."""

from agent.decisions import StepDecision
from agent.json_utils import sanitise_value
from agent.llm.compaction import add_summary, get_due_compaction
from agent.llm.protocol import ModelError
from agent.llm.request_builder import build_summary_request
from agent.llm.request_limits import apply_task_limits
from agent.masking.secrets import mask_data
from agent.router.tiers import list_tier_models
from config.settings import get_settings
from models.tickets.steps import Step
from services.llm.client import call_model


def compact_if_due(step: Step) -> StepDecision | None:
    """Return None unless a summary is due.

    If no model responds, use excerpts, so that the ticket does not wait.
    """
    state, settings = step.state, get_settings()
    if not (fold := get_due_compaction(state, settings)):
        return None
    for candidate in list_tier_models(settings.routing.routes["batch"], settings):
        request, placeholders = build_summary_request(state, fold, candidate.tier)
        try:
            answer = call_model(step, candidate, apply_task_limits(request, "batch", settings))
        except ModelError:
            continue
        if answer.stop == "finished" and not answer.calls and (text := sanitise_value(answer.text).strip()):
            return add_summary(state, fold, mask_data(placeholders.restore_values(text)), candidate.name)
    return add_summary(state, fold)
