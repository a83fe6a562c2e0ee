"""`POST /v1/tools/{name}`."""

from typing import Annotated

from fastapi import APIRouter, Body, HTTPException
from fastapi.responses import JSONResponse

from agent.json_utils import Json, sanitise_value
from agent.state import Sender
from agent.tools.context import ToolContext
from agent.tools.definition import ReadTool
from agent.transcript import ToolResult
from config.errors import NotFoundError
from config.settings import get_settings
from models.tables.base import utcnow
from services import dependencies
from services.timeouts import call_in_thread
from services.tools.read_only import execute_read_tool
from web.auth import OPERATOR_ACCESS

router = APIRouter(dependencies=[OPERATOR_ACCESS])
_FAILURES = {
    "timeout": (504, "The tool timed out."),
    "tool_failed": (502, "The tool failed. The log has the cause."),
}


def call_read_tool(name: str, arguments: Json, customer_id: str | None = None) -> ToolResult:
    """Run the built-in read tool `name` as `customer_id`, or as a guest."""
    tools = {
        key: tool
        for key, tool in dependencies.get_tools().items()
        if isinstance(tool, ReadTool) and not tool.custom
    }
    if not (tool := tools.get(name)):
        raise NotFoundError(f"No built-in, read-only tool is named {name!r}. Try {', '.join(tools)}.")
    sender = Sender(customer_id, None, "verified") if customer_id else Sender(None, None, "guest")
    context = ToolContext(dependencies.get_shop(), get_settings(), sender, utcnow())
    return execute_read_tool(tool, context, sanitise_value(arguments), call_in_thread)


@router.post("/v1/tools/{name}")
def run_tool(
    name: str, arguments: Annotated[Json | None, Body()] = None, customer_id: str | None = None
) -> JSONResponse:
    """Tools that read orders need `?customer_id=`, and see what that customer would."""
    result = call_read_tool(name, arguments or {}, sanitise_value(customer_id))
    if not result.is_error:
        return JSONResponse(result.content)
    code = result.content["error"]
    if code in _FAILURES:
        raise HTTPException(*_FAILURES[code])
    status = 404 if code.endswith("not_found") else 422
    return JSONResponse({"detail": result.content.get("message"), **result.content}, status)
