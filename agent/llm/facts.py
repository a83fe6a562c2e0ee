"""Extracts facts from compacted turns in code, so that a summary cannot lose or alter them."""

import re
from collections.abc import Iterable

from agent.json_utils import Json, iter_objects
from agent.tools.registry import BUILT_IN
from agent.transcript import Entry, iter_calls
from agent.validation.entities import extract_entities, normalise_characters, normalise_id

_BUILT_IN = {tool.name for tool in BUILT_IN}
_ORDER_FIELDS = ("order_id", "status", "total_paid", "estimated_delivery", "delivered_at", "tracking_number")
_SENTENCE_END = re.compile(r"(?<=[.!?])\s+|\n")
MAX_RESULT_CHARS = 1000


def _select_first_and_last[T](items: Iterable[T], limit: int) -> list[T]:
    """Return at most `limit` items: a third from the start and the rest from the end."""
    every = list(items)
    return every if len(every) <= limit else every[: limit // 3] + every[limit // 3 - limit :]


def _extract_identifiers(entries: list[Entry]) -> list[str]:
    texts = (normalise_characters(entry.text) for entry in entries if entry.role == "customer")
    tokens = (token for text in texts for token in extract_entities(text).tokens if token.needs_source)
    # Bare digits that are not called an order may be part of a phone number.
    return _select_first_and_last(
        dict.fromkeys(t.text for t in tokens if t.is_order or not t.text[0].isdigit()), 15
    )


def _extract_orders(entries: list[Entry]) -> list[Json]:
    """Return the latest state of each order that the conversation mentions."""
    spoken = normalise_id(
        " ".join(f"{entry.text} {[call.arguments for call in entry.calls]}" for entry in entries)
    )
    latest = {
        str(each["order_id"]): each
        for call in iter_calls(entries)
        for each in iter_objects(call.found)
        if "order_id" in each and "status" in each and "kind" not in each
    }
    return [
        {field: order[field] for field in _ORDER_FIELDS if field in order}
        | {"items": [each["name"] for each in iter_objects(order.get("items")) if "name" in each][:10]}
        for order_id, order in latest.items()
        if normalise_id(order_id) in spoken
    ]


def _extract_actions(entries: list[Entry]) -> list[Json]:
    writes = (call for call in iter_calls(entries) if call.found and {"kind", "status"} <= call.found.keys())
    return list({(call.name, str(call.arguments)): call.found or {} for call in writes}.values())


def _extract_promises(entries: list[Entry]) -> list[str]:
    said = (each for entry in entries if entry.is_reply for each in _SENTENCE_END.split(entry.text))
    promises = (each for each in dict.fromkeys(said) if len(each) <= 300)
    return [
        each
        for each in promises
        if (found := extract_entities(normalise_characters(each))).amounts or found.days
    ]


def extract_facts(entries: list[Entry]) -> Json:
    found = {call.name: call.found for call in iter_calls(entries) if call.found}
    facts = {
        "customer": found.get("get_customer_info"),
        "numbers_that_the_customer_gave": _extract_identifiers(entries),
        "orders_as_last_seen": _select_first_and_last(_extract_orders(entries), 9),
        "actions": _select_first_and_last(_extract_actions(entries), 12),
        "promises": _select_first_and_last(_extract_promises(entries), 6),
        "last_results": {
            name: result
            for name, result in found.items()
            if name not in _BUILT_IN and len(str(result)) <= MAX_RESULT_CHARS
        },
    }
    return {name: value for name, value in facts.items() if value}
