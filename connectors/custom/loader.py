"""Loads the configured custom tools. Each kind is imported lazily, because the MCP library is slow to load."""

from agent.tools.definition import Tool
from agent.tools.registry import BUILT_IN
from config.home import ensure_home
from config.settings import Settings
from connectors.custom import injection
from connectors.custom.adapter import CustomTool, wrap_custom_tool
from models.db.engine import Database
lazy from connectors.custom.http_tools import create_http_tool
lazy from connectors.custom.mcp_tools import create_mcp_tools
lazy from connectors.custom.python_tools import create_python_tool


def has_custom_tools(settings: Settings) -> bool:
    return bool(settings.tools.http or settings.tools.python or settings.tools.mcp)


def load_custom_tools(settings: Settings, database: Database) -> list[Tool]:
    custom_tool: list[CustomTool] = []
    for name, endpoint in settings.tools.http.items():
        custom_tool.append(create_http_tool(name, endpoint))
    for name, function in settings.tools.python.items():
        custom_tool.append(create_python_tool(name, function))
    for name, server in settings.tools.mcp.items():
        custom_tool += create_mcp_tools(name, server, ensure_home(settings))
    names = [tool.name for tool in BUILT_IN] + [tool.name for tool in custom_tool]
    for tool in custom_tool:
        injection.validate_injections(tool.name, tool.inject.values(), names)
    return [wrap_custom_tool(tool, database) for tool in custom_tool]
