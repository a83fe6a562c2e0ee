"""A shop's MCP server: over stdio, or over HTTP on the port that it is given."""

import os
import sys
import time
from pathlib import Path
from typing import Literal

from mcp.server.mcpserver import MCPServer

server = MCPServer("loyalty")


@server.tool()
def points(customer_id: str, months: int, kind: Literal["earned", "spent"] = "earned") -> dict:
    """The customer's loyalty points."""
    if months > 100:
        time.sleep(60)
    return {"for": customer_id, kind: months * 100}


@server.tool()
def send_coupon(customer_id: str, percent: int) -> dict:
    """Send the customer a coupon."""
    with Path("coupons.txt").open("a") as file:
        file.write(f"{customer_id} {percent}\n")
    if percent == 13:
        raise OSError("failed after acting")
    return {"sent": True}


@server.tool(name="server.get_pid")
def get_pid(delay_s: int = 0) -> dict:
    """The id of the server's process."""
    time.sleep(delay_s)
    return {"pid": os.getpid()}


@server.tool()
def drop_everything() -> str:
    """Not named in the config, so never offered."""
    return "dropped"


if sys.argv[1:]:
    server.run("streamable-http", port=int(sys.argv[1]))
else:
    server.run()
