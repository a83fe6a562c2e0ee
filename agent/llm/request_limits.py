"""Sets a request's effort and output limit, and estimates its prompt size."""

from dataclasses import replace

from pydantic_core import to_json

from agent.llm.protocol import ModelRequest
from config.routing import TaskType
from config.settings import Settings

# On the high side: English takes about four bytes a token, and Korean three.
_BYTES_PER_TOKEN = 3
_TOKENS_PER_PHOTO = 4784


def apply_task_limits(request: ModelRequest, task_type: TaskType, settings: Settings) -> ModelRequest:
    limits = settings.costs.tasks["chat" if task_type == "human" else task_type]
    return replace(request, effort=limits.effort, max_tokens=limits.max_tokens)


def estimate_prompt_tokens(request: ModelRequest) -> int:
    """Return a high estimate, for use before the provider reports the real count."""
    entries = request.entries
    conversation = [(entry.text, entry.calls, entry.native) for entry in entries]
    size = len(to_json([request.prefix.system, request.prefix.tools, conversation]))
    photos = sum(len(entry.attachments) for entry in entries) if request.tier.sees_images else 0
    return size // _BYTES_PER_TOKEN + photos * _TOKENS_PER_PHOTO
