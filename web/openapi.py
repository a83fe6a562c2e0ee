"""`GET /openapi.json`, and the description of the webhooks that Deskhand sends."""

from typing import Annotated

from fastapi import APIRouter, Header, Request
from pydantic import BaseModel, Field

from agent.json_utils import Json
from config.webhooks import EventName
from web.auth import TICKET_ACCESS
from web.schemas import ResponseSchema, Time

router = APIRouter(dependencies=[TICKET_ACCESS])
outgoing = APIRouter()


class EventData(ResponseSchema):
    ticket_id: str
    source: str
    customer_id: str | None


class OutgoingEvent(BaseModel):
    type: EventName
    timestamp: Time
    data: EventData = Field(description="Each type adds its own fields. See docs/webhooks.md.")


@outgoing.post("event", responses={"4XX": {"description": "Tried again later, unless it is 410."}})
def event(
    body: OutgoingEvent,
    webhook_id: Annotated[str, Header(description="The same on every try.")],
    webhook_timestamp: Annotated[int, Header()],
    webhook_signature: Annotated[str, Header()],
) -> None:
    """Sent to each of `webhooks.endpoints`, signed as Standard Webhooks specifies."""


@router.get("/openapi.json")
def describe(request: Request) -> Json:
    """This description."""
    description: Json = request.app.openapi()
    return description
