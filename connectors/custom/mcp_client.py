"""Connects to an MCP server, and lists and calls its tools."""

import asyncio
import json
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager, suppress

from mcp import Client, StdioServerParameters
from mcp.client.oauth import BearerAuth
from mcp.types import CallToolResult

from agent.json_utils import Json
from config.tools import McpServer

LISTING_TIMEOUT_S = 20


class McpToolError(Exception):
    """The server reports that the tool failed, possibly after it had an effect."""


@asynccontextmanager
async def open_client(server: McpServer) -> AsyncIterator[Client]:
    if server.url:
        auth = BearerAuth(server.token.get_secret_value()) if server.token else None
        client = Client(server.url, auth=auth, validate_tool_results=False)
    else:
        env = {name: value.get_secret_value() for name, value in server.env.items()}
        process = StdioServerParameters(command=server.command[0], args=server.command[1:], env=env)
        client = Client(process, validate_tool_results=False)
    async with client:
        yield client


async def list_tools(server: McpServer) -> dict[str, Json]:
    listed: dict[str, Json] = {}
    async with asyncio.timeout(LISTING_TIMEOUT_S), open_client(server) as client:
        cursor = None
        while True:
            page = await client.list_tools(cursor=cursor)
            for tool in page.tools:
                listed[tool.name] = {"description": tool.description or "", "schema": tool.input_schema}
            if not (cursor := page.next_cursor):
                return listed


async def call_tool(server: McpServer, name: str, arguments: Json) -> object:
    async with open_client(server) as client:
        return parse_result(await client.call_tool(name, arguments))


def parse_result(result: CallToolResult) -> object:
    text = "\n".join(block.text for block in result.content if block.type == "text")
    if result.is_error:
        raise McpToolError(text)
    if result.structured_content is not None:
        return result.structured_content
    with suppress(ValueError):
        return json.loads(text)
    return text
