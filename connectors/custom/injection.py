"""Injects trusted values into a custom tool's arguments, without involving the model."""

import re
from base64 import b64encode
from collections.abc import Collection

from agent.errors import ToolError
from agent.json_utils import Json
from agent.tools.context import ToolContext
from config.errors import ConfigError
from models.db.engine import Database
from models.tickets import photos, tool_values
from models.tickets import repository as tickets

KEY = "idempotency_key"
PHOTOS = "photos"
_CUSTOMER = {f"customer.{field}" for field in ("id", "name", "email", "phone", "tier", "verified")}
_FIXED = {*_CUSTOMER, "ticket.id", PHOTOS, KEY}


def normalise_name(name: str) -> str:
    """Return the same key for `customer_id`, `customerId` and `Customer-ID`."""
    return re.sub(r"[._-]", "", name).lower()


# A parameter with one of these names is filled in unasked, so that no model can name another customer.
BY_NAME = {normalise_name(fact): fact for fact in _FIXED}


def validate_injections(tool: str, facts: Collection[str], tools: Collection[str]) -> None:
    for fact in set(facts) - _FIXED:
        source, _, field = fact.partition(".")
        if source not in tools or not field:
            raise ConfigError(
                f"Tool {tool}: cannot inject {fact!r}. Use TOOL.FIELD, or one of {', '.join(sorted(_FIXED))}."
            )


def collect_values(inject: dict[str, str], context: ToolContext, database: Database) -> Json:
    """Return the values as they are recorded for approval: photos by id, and no idempotency key."""
    return {name: _resolve_value(fact, context, database) for name, fact in inject.items() if fact != KEY}


def complete_values(values: Json, inject: dict[str, str], key: str | None, database: Database) -> Json:
    """Return `values` as the tool receives them: with photo data, and with `key`."""
    values = values | {name: key for name, fact in inject.items() if fact == KEY}
    for name in (name for name, fact in inject.items() if fact == PHOTOS):
        with database.autocommit() as tx:
            values[name] = [
                b64encode(jpeg).decode() for jpeg in photos.load_photos(tx, values[name]).values()
            ]
    return values


def _resolve_value(fact: str, context: ToolContext, database: Database) -> object:
    source, _, field = fact.partition(".")
    if fact in _CUSTOMER:
        customer = context.get_customer()
        return context.sender.access == "verified" if field == "verified" else getattr(customer, field)
    if context.ticket_id is None:
        raise ToolError("missing_fact", f"This tool needs {fact}, which only a ticket has.")
    with database.autocommit() as tx:
        if fact == PHOTOS:
            return photos.list_photo_ids(tx, context.ticket_id)
        if fact == "ticket.id":
            return tickets.format_reference(tx.execute(tickets.BY_ID, {"row_id": context.ticket_id}).one())
        known = tool_values.get_latest_values(tx, context.ticket_id, source)
    if field not in known:
        raise ToolError("missing_fact", f"Call {source} first: this tool needs its {field}.")
    return known[field]
