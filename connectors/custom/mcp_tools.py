"""Custom tools on an MCP server. Only those that the settings name are offered."""

import asyncio
import json
import os
import re
from collections.abc import Callable
from functools import partial
from pathlib import Path

import structlog

from agent.json_utils import Json
from agent.tools.context import ToolContext
from config.errors import ConfigError
from config.tools import McpServer
from connectors.custom import mcp_client
from connectors.custom.adapter import CustomTool, get_injections
from connectors.custom.mcp_session import StdioSession
from connectors.custom.schemas import create_arguments_model

log = structlog.get_logger()
_MAX_NAME_LENGTH = 64  # the model providers' limit


def fetch_tools(name: str, server: McpServer) -> dict[str, Json]:
    try:
        return asyncio.run(mcp_client.list_tools(server))
    except Exception as error:
        cause: BaseException = error
        while isinstance(cause, BaseExceptionGroup):
            cause = cause.exceptions[0]
        raise ConfigError(f"MCP server {name} does not list its tools: {cause!r}") from None


def _load_listing(name: str, server: McpServer, home: Path) -> dict[str, Json]:
    """Fetch and cache the server's tools. The cached listing lets workers restart while the server is down."""
    kept = home / f"mcp-{name}.json"
    try:
        listing = fetch_tools(name, server)
    except ConfigError:
        if not kept.exists():
            raise
        log.warning("mcp_server_down", server=name)
        return dict(json.loads(kept.read_bytes()))
    draft = kept.with_suffix(f".{os.getpid()}")
    draft.write_text(json.dumps(listing))
    draft.replace(kept)
    return listing


def _call_over_http(server: McpServer, name: str, arguments: Json) -> object:
    return asyncio.run(mcp_client.call_tool(server, name, arguments))


def _derive_tool_name(remote_name: str) -> str:
    """Replace the characters that MCP allows in a name and the model providers reject."""
    if len(remote_name) > _MAX_NAME_LENGTH:
        raise ConfigError(
            f"MCP tool {remote_name!r} needs a `name` of at most {_MAX_NAME_LENGTH} characters."
        )
    return re.sub(r"[^a-zA-Z0-9_-]", "_", remote_name)


def _call_tool(
    send_call: Callable[[str, Json], object],
    name: str,
    _context: ToolContext,
    arguments: Json,
    key: str | None,
) -> object:
    try:
        return send_call(name, arguments)
    except mcp_client.McpToolError as error:
        if key:
            raise
        return {"error": str(error) or "The tool failed."}


def create_mcp_tools(server_name: str, server: McpServer, home: Path) -> list[CustomTool]:
    listing = _load_listing(server_name, server, home)
    send_call = partial(_call_over_http, server) if server.url else StdioSession(server).call_tool
    tools = []
    for name, traits in server.tools.items():
        if name not in listing:
            raise ConfigError(f"MCP server {server_name} has no tool {name!r}. It has: {', '.join(listing)}.")
        description, schema = listing[name]["description"], listing[name]["schema"]
        inject = get_injections(schema.get("properties", {}), traits)
        if unknown := inject.keys() - schema.get("properties", {}).keys():
            raise ConfigError(f"Tool {name} has no parameter {min(unknown)!r} to inject into.")
        local_name = traits.name or _derive_tool_name(name)
        arguments = create_arguments_model(local_name, schema, without=inject)
        tools.append(
            CustomTool(
                local_name, description, arguments, traits, inject, partial(_call_tool, send_call, name)
            )
        )
    return tools
