"""`GET /v1/tickets/{ticket_id}/events`."""

import asyncio
import time
from collections.abc import AsyncIterable, AsyncIterator
from typing import Annotated

from fastapi import APIRouter, Depends, Header, HTTPException
from fastapi.concurrency import run_in_threadpool
from fastapi.routing import APIRoute
from fastapi.sse import EventSourceResponse, ServerSentEvent
from starlette.routing import Match
from starlette.types import Scope

from models.reports import progress
from models.tickets import repository as tickets
from services import dependencies
from web.auth import TICKET_ACCESS


class _StreamRoute(APIRoute):
    """Matches only a literal `/events`. An encoded slash is part of the ticket's id."""

    def matches(self, scope: Scope) -> tuple[Match, Scope]:
        return super().matches(scope) if scope["raw_path"].endswith(b"/events") else (Match.NONE, {})


router = APIRouter(dependencies=[TICKET_ACCESS], route_class=_StreamRoute)
MAX_STREAMS = 1000
MAX_LIFE_S = 300
# Polls of all streams together, so that many open widgets slow each other and not the pipeline.
POLLS_PER_S = 300
FASTEST_POLL_S, SLOWEST_POLL_S = 0.05, 1
_open: set[object] = set()


async def _acquire_stream_slot() -> AsyncIterator[None]:
    if len(_open) >= MAX_STREAMS:
        raise HTTPException(429, f"{MAX_STREAMS} streams are open already.", {"Retry-After": "5"})
    _open.add(slot := object())
    try:
        yield
    finally:
        _open.discard(slot)


def _resolve_ticket_id(ticket_id: str) -> int:
    with dependencies.get_database().autocommit() as tx:
        return int(tickets.find_ticket(tx, ticket_id).id)


def _load_progress(row_id: int, last_reply: int) -> progress.TicketProgress | None:
    with dependencies.get_database().autocommit() as tx:
        return progress.get_progress(tx, row_id, last_reply)


@router.get(
    "/v1/tickets/{ticket_id:path}/events",
    response_class=EventSourceResponse,
    dependencies=[Depends(_acquire_stream_slot)],
)
async def stream_ticket(
    row_id: Annotated[int, Depends(_resolve_ticket_id)],
    last_event_id: Annotated[int, Header(ge=0, lt=2**63)] = 0,
) -> AsyncIterable[ServerSentEvent]:
    """Server-sent events: `progress` {status, tools}, `reply` {text, author, at}, and at the end `done` {status}.

    Replies up to `Last-Event-ID` are left out. A stream that ends without `done` is to be opened again.
    """
    began, shown = time.monotonic(), None
    while (age_s := time.monotonic() - began) < MAX_LIFE_S:
        if (now := await run_in_threadpool(_load_progress, row_id, last_event_id)) is None:
            return
        for reply_id, reply in now.replies.items():
            yield ServerSentEvent(event="reply", data=reply, id=str(last_event_id := reply_id))
        if now.status not in (*tickets.BUSY, "awaiting_approval"):
            yield ServerSentEvent(event="done", data={"status": now.status})
            return
        if (state := {"status": now.status, "tools": now.tools}) != shown:
            yield ServerSentEvent(event="progress", data=(shown := state))
        await asyncio.sleep(max(FASTEST_POLL_S, min(age_s / 20, SLOWEST_POLL_S), len(_open) / POLLS_PER_S))
