"""Posts messages on bare sockets, since an HTTP client costs more than the server."""

import asyncio
import json
import time

import uvloop

from tests.support.stack import API_KEY

CONNECTIONS = 64
_HEAD = (
    "POST /v1/messages HTTP/1.1\r\nHost: localhost\r\nContent-Type: application/json\r\n"
    f"Authorization: Bearer {API_KEY}\r\nContent-Length: %d\r\n\r\n"
).encode()


def post_all(port, messages, per_s=None):
    """For each (ticket, customer, text), when it was due and when it was accepted. A late start is waiting."""
    started, numbered, times = time.time() + 0.1, enumerate(messages), {}

    async def run_connection():
        reader, writer = await asyncio.open_connection("127.0.0.1", port)
        for number, (ticket, customer, text) in numbered:
            due = started + number / per_s if per_s else time.time()
            await asyncio.sleep(due - time.time())
            body = json.dumps({"ticket_id": ticket, "message_id": "1", "text": text, "customer_id": customer})
            writer.write(_HEAD % len(body) + body.encode())
            answer = await reader.readuntil(b"}")
            assert answer.startswith(b"HTTP/1.1 202"), answer
            times[ticket] = due, time.time()
        writer.close()

    async def run_connections():
        # The server closes a connection that has been idle for five seconds.
        await asyncio.gather(*(run_connection() for _ in range(min(CONNECTIONS, per_s or CONNECTIONS))))

    uvloop.run(run_connections())
    return times
