"""The lifetime of a stdio MCP server."""

import os
import signal
import sys
from contextlib import closing

import pytest

from config.tools import McpServer
from connectors.custom.mcp_session import StdioSession
from services.timeouts import enforce_timeout
from tests.support.servers import wait_until
from tests.support.stack import ROOT, is_running

TOOL = "server.get_pid"


def create_session(*command):
    return closing(StdioSession(McpServer(command=list(command), tools={TOOL: {}})))


def test_server_is_reused_replaced_after_it_exits_and_stopped_on_a_timeout():
    with create_session(sys.executable, str(ROOT / "tests/support/mcp_shop.py")) as session:
        first_pid = session.call_tool(TOOL, {})["pid"]
        assert session.call_tool(TOOL, {})["pid"] == first_pid
        os.kill(first_pid, signal.SIGKILL)
        wait_until(lambda: not is_running(first_pid))
        second_pid = session.call_tool(TOOL, {})["pid"]
        assert second_pid != first_pid
        with pytest.raises(TimeoutError), enforce_timeout(0.3):
            session.call_tool(TOOL, {"delay_s": 60})
        wait_until(lambda: not is_running(second_pid), timeout=20)


def test_missing_command_raises_on_each_call(tmp_path):
    with create_session(str(tmp_path / "missing")) as session:
        for _ in range(2):
            with pytest.raises(FileNotFoundError):
                session.call_tool(TOOL, {})
