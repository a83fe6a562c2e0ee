"""Keeps a stdio MCP server running between calls."""

import asyncio
import os
import threading
from concurrent.futures import Future
from contextlib import suppress

from mcp import Client

from agent.json_utils import Json
from config.tools import McpServer
from connectors.custom import mcp_client

_STOP_TIMEOUT_S = 5


class _Connection:
    """A server process, and the thread whose event loop owns the client."""

    def __init__(self, server: McpServer) -> None:
        self.owner_pid, self.client = os.getpid(), Future[Client]()
        self.loop = asyncio.new_event_loop()
        self._task = self.loop.create_task(self._hold_client(server))
        self._thread = threading.Thread(target=self._run_loop, name="mcp", daemon=True)
        self._thread.start()

    def _run_loop(self) -> None:
        with asyncio.Runner(loop_factory=lambda: self.loop), suppress(asyncio.CancelledError):
            self.loop.run_until_complete(self._task)

    async def _hold_client(self, server: McpServer) -> None:
        try:
            async with mcp_client.open_client(server) as client:
                self.client.set_result(client)
                await asyncio.Event().wait()
        except Exception as error:
            if not self.client.done():
                self.client.set_exception(error)

    def is_alive(self) -> bool:
        """Send an uncached request that has no effect. The current protocol version has no `ping`."""
        if self.loop.is_closed():
            return False
        try:
            request = self.client.result().list_tools(cache_mode="bypass")
            asyncio.run_coroutine_threadsafe(request, self.loop).result()
        except Exception:
            return False
        return True

    def close(self) -> None:
        with suppress(RuntimeError):  # the loop has already closed
            self.loop.call_soon_threadsafe(self._task.cancel)
        self._thread.join(_STOP_TIMEOUT_S)


class StdioSession:
    """Starts the server on the first call in each process. If that process dies, the server's stdin closes."""

    def __init__(self, server: McpServer) -> None:
        self._server, self._lock = server, threading.Lock()
        self._connection: _Connection | None = None

    def call_tool(self, name: str, arguments: Json) -> object:
        """Never repeats a call. A server that has exited is replaced before the call is sent."""
        with self._lock:
            try:
                connection = self._ensure_connection()
                request = connection.client.result().call_tool(name, arguments)
                result = asyncio.run_coroutine_threadsafe(request, connection.loop).result()
            except BaseException:  # includes a timeout, after which the call must not keep running
                self.close()
                raise
        return mcp_client.parse_result(result)

    def close(self) -> None:
        connection, self._connection = self._connection, None
        if connection and connection.owner_pid == os.getpid():
            connection.close()

    def _ensure_connection(self) -> _Connection:
        connection = self._connection
        if connection is None or connection.owner_pid != os.getpid() or not connection.is_alive():
            self.close()
            connection = self._connection = _Connection(self._server)
        return connection
