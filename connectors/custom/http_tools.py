"""Custom tools that are HTTP endpoints."""

from functools import cache

import httpx2

from agent.errors import ToolError
from agent.json_utils import Json
from agent.shop import ShopUnavailableError
from agent.tools.context import ToolContext
from config.tools import HttpTool
from connectors.custom.adapter import CustomTool, get_injections
from connectors.custom.schemas import create_arguments_model

# A timeout, or a first attempt that is still running: neither says that nothing was done.
_OUTCOME_UNKNOWN_STATUSES = (408, 409)


@cache
def _get_client() -> httpx2.Client:
    return httpx2.Client(timeout=None)  # the task's deadline covers the whole call


def _parse_content(response: httpx2.Response) -> object:
    return response.json() if response.raise_for_status().content else {}


def _describe_customer(context: ToolContext) -> Json | None:
    try:
        return {"id": context.get_customer().id, "verified": context.sender.access == "verified"}
    except ShopUnavailableError:
        raise
    except ToolError:
        return None


def create_http_tool(name: str, endpoint: HttpTool) -> CustomTool:
    headers = {"Authorization": f"Bearer {endpoint.token.get_secret_value()}"} if endpoint.token else {}

    def call_endpoint(context: ToolContext, arguments: Json, key: str | None) -> object:
        try:
            response = _get_client().post(
                endpoint.url,
                json={"arguments": arguments, "customer": _describe_customer(context)},
                headers=headers | ({"Idempotency-Key": key} if key else {}),
            )
        except httpx2.ConnectError:
            raise ShopUnavailableError from None
        if response.status_code == 429:
            raise ShopUnavailableError
        if response.is_client_error and response.status_code not in _OUTCOME_UNKNOWN_STATUSES:
            return {"error": response.text or f"HTTP {response.status_code}"}
        return _parse_content(response)

    def find_receipt(key: str) -> object | None:
        if endpoint.lookup_url is None:
            return None
        response = _get_client().get(
            httpx2.URL(endpoint.lookup_url).copy_add_param("key", key), headers=headers
        )
        return None if response.status_code == 404 else _parse_content(response)

    parameters = endpoint.parameters
    schema = {
        "properties": {
            field: {"type": each.type} | ({"description": each.description} if each.description else {})
            for field, each in parameters.items()
        },
        "required": [field for field, each in parameters.items() if each.required],
    }
    inject = get_injections(parameters, endpoint)
    arguments = create_arguments_model(name, schema, without=inject)
    return CustomTool(name, endpoint.description, arguments, endpoint, inject, call_endpoint, find_receipt)
