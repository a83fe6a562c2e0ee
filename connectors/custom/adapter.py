"""Wraps a custom tool with the validation, ownership check, approval and record of a built-in one."""

import json
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

from pydantic import BaseModel
from pydantic_core import to_json

from agent.errors import ToolError
from agent.json_utils import Json, sanitise_value
from agent.shop import Change, Order, WriteRejectedError
from agent.tools.context import ToolContext
from agent.tools.definition import ReadTool, Tool, WriteTool
from config.errors import ConfigError
from config.tools import CustomToolSettings
from connectors.custom import injection
from connectors.custom.payouts import parse_payout
from models.db.engine import Database

MAX_RESULT_BYTES = 100_000


@dataclass(frozen=True)
class CustomTool:
    """`call` takes the context, all arguments, and a write's key. `arguments` omits injected parameters."""

    name: str
    description: str
    arguments: type[BaseModel]
    traits: CustomToolSettings
    inject: dict[str, str]
    call: Callable[[ToolContext, Json, str | None], object]
    look_up: Callable[[str], object | None] = lambda key: None


def get_injections(parameters: Any, traits: CustomToolSettings) -> dict[str, str]:
    return {
        name: fact for name in parameters if (fact := injection.BY_NAME.get(injection.normalise_name(name)))
    } | traits.inject


def _to_result(returned: object) -> Json:
    text = to_json(sanitise_value(returned), inf_nan_mode="null")
    if len(text) > MAX_RESULT_BYTES:
        return {"note": f"The tool ran, but its result is over {MAX_RESULT_BYTES:,} bytes and is not shown."}
    content = json.loads(text)
    return content if isinstance(content, dict) else {} if content is None else {"result": content}


@dataclass(frozen=True, kw_only=True)
class _CustomWriteTool(WriteTool):
    custom_tool: CustomTool
    database: Database

    def apply_change(self, context: ToolContext, change: Change, key: str) -> Json:
        values = injection.complete_values(change.subject, self.custom_tool.inject, key, self.database)
        result = _to_result(self.custom_tool.call(context, values, key))
        if result.get("error"):
            raise WriteRejectedError(str(result["error"])[:500])
        return result

    def find_change(self, context: ToolContext, change: Change, key: str) -> Json | None:
        found = self.custom_tool.look_up(key)
        return None if found is None else _to_result(found)

    def is_idempotent(self, context: ToolContext) -> bool:
        return self.custom_tool.traits.idempotent


def wrap_custom_tool(custom_tool: CustomTool, database: Database) -> Tool:
    def collect_arguments(context: ToolContext, arguments: BaseModel) -> tuple[Json, Order | None]:
        given = arguments.model_dump(mode="json", by_alias=True, exclude_unset=True, exclude_none=True)
        values = given | injection.collect_values(custom_tool.inject, context, database)
        order = None
        for name in (name for name in values if injection.normalise_name(name) == "orderid"):
            order = context.get_own_order(str(values[name]), fresh=not custom_tool.traits.read_only)
            values[name] = order.id if isinstance(values[name], str) else values[name]
        return values, order

    def run_read(context: ToolContext, arguments: BaseModel) -> Json:
        values = injection.complete_values(
            collect_arguments(context, arguments)[0], custom_tool.inject, None, database
        )
        result = _to_result(custom_tool.call(context, values, None))
        if result.get("error"):
            raise ToolError("refused", str(result["error"])[:500])
        return result

    def plan_write(context: ToolContext, arguments: BaseModel) -> Change:
        values, order = collect_arguments(context, arguments)
        currency = order.total_paid.currency if order else context.shop.get_currency()
        payout, approval_reason = parse_payout(custom_tool.traits, values, currency)
        change = Change(
            kind=custom_tool.name, subject=values, refund=payout, needs_approval_because=approval_reason
        )
        if order:
            change.order_id, change.order_total = order.id, order.total_paid
        return change

    parameters = {*custom_tool.arguments.model_json_schema().get("properties", ()), *custom_tool.inject}
    if (name := custom_tool.traits.amount_argument) and name not in parameters:
        raise ConfigError(
            f"Tool {custom_tool.name}: amount_argument is {name!r}, but it has no such parameter."
        )

    common: Json = {
        "name": custom_tool.name,
        "description": custom_tool.description,
        "arguments": custom_tool.arguments,
    }
    if custom_tool.traits.read_only:
        return ReadTool(**common, custom=True, run=run_read)
    return _CustomWriteTool(
        **common, custom=True, plan=plan_write, custom_tool=custom_tool, database=database
    )
