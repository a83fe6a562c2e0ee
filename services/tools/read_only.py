"""Runs read tools, and the planning part of write tools, under their timeouts."""

from collections.abc import Callable

import structlog

from agent.errors import ToolError
from agent.json_utils import Json, sanitise_value
from agent.masking.secrets import mask_data
from agent.tools.context import ToolContext
from agent.tools.definition import ReadTool, Tool
from agent.transcript import ToolResult
from models.db.engine import UNAVAILABLE_ERRORS
from services.timeouts import TimeoutStrategy, call_with_timeout

log = structlog.get_logger()


def run_read_only[T](tool: Tool, operation: Callable[[], T], call: TimeoutStrategy = call_with_timeout) -> T:
    """Return the result of `operation`, or raise its failure as a `ToolError`.

    A database outage propagates, so that the task is retried.
    """
    try:
        return call(operation, tool.timeout_s)
    except TimeoutError:
        raise ToolError("timeout", f"The tool timed out after {tool.timeout_s:g} s.") from None
    except (ToolError, *UNAVAILABLE_ERRORS):
        raise
    except Exception:
        log.exception("tool_failed", tool=tool.name)
        raise ToolError("tool_failed", "The tool failed. Nothing was changed.") from None


def mask_result(result: ToolResult) -> ToolResult:
    """Return `result` without card numbers, resident numbers and characters that cannot be stored."""
    return ToolResult(mask_data(sanitise_value(result.content)), result.is_error)


def execute_read_tool(
    tool: ReadTool, context: ToolContext, arguments: Json, call: TimeoutStrategy = call_with_timeout
) -> ToolResult:
    """Validate `arguments`, run `tool`, and return its masked result or error."""
    try:
        parsed = tool.parse_arguments(arguments)
        result = ToolResult(run_read_only(tool, lambda: tool.run(context, parsed), call))
    except ToolError as error:
        result = error.result
    return mask_result(result)
