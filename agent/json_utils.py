"""Traverses JSON values, and sanitises text for storage."""

import re
from collections.abc import Callable, Iterator
from itertools import accumulate
from typing import Any

Json = dict[str, Any]

# Postgres refuses NUL, and UTF-8 cannot hold a lone surrogate.
_UNSTORABLE = re.compile("[\x00\ud800-\udfff]")


_NOT_JSON_PUNCTUATION = bytes(set(range(256)) - set(b'"[]{},'))
_DEPTH_CHANGE = dict(zip(b"[{]},", (1, 1, -1, -1, 0), strict=True))


def extract_json_punctuation(document: bytes) -> bytes:
    """Return the brackets, commas and unescaped quotes of `document`."""
    return document.replace(b"\\\\", b"").replace(b'\\"', b"").translate(None, _NOT_JSON_PUNCTUATION)


def get_json_depth(document: bytes) -> int:
    """Return the deepest nesting in `document` without parsing it. It need not be valid JSON."""
    outside_strings = b"".join(extract_json_punctuation(document).split(b'"')[::2])
    return max(accumulate(map(_DEPTH_CHANGE.__getitem__, outside_strings)), default=0)


def sanitise_value(value: Any) -> Any:
    """Remove unstorable characters from a string, or from every string nested in `value`."""
    if isinstance(value, str):
        return _UNSTORABLE.sub("", value)
    if isinstance(value, dict):
        return {sanitise_value(key): sanitise_value(item) for key, item in value.items()}
    if isinstance(value, list):
        return [sanitise_value(item) for item in value]
    return value


def iter_leaves(value: Any, field: str = "") -> Iterator[tuple[str, Any]]:
    """Yield each scalar in `value`, with the name of the field that holds it or its list."""
    if isinstance(value, dict):
        for name, item in value.items():
            yield from iter_leaves(item, name)
    elif isinstance(value, list):
        for item in value:
            yield from iter_leaves(item, field)
    elif value is not None:
        yield field, value


def map_leaves(value: Any, change: Callable[[str, Any], Any], field: str = "") -> Any:
    """Return a copy of `value` with each scalar replaced by `change(field, scalar)`."""
    if isinstance(value, dict):
        return {name: map_leaves(item, change, name) for name, item in value.items()}
    if isinstance(value, list):
        return [map_leaves(item, change, field) for item in value]
    return change(field, value)


def iter_objects(value: Any) -> Iterator[Json]:
    """Yield each object in `value`, outermost first."""
    if isinstance(value, dict):
        yield value
    for item in value.values() if isinstance(value, dict) else value if isinstance(value, list) else ():
        yield from iter_objects(item)


def truncate_middle(text: str, limit: int | None) -> str:
    """Shorten `text` to about `limit` characters, keeping its start and end."""
    if limit is None or len(text) <= limit:
        return text
    return f"{text[: limit // 2]} […] {text[-(limit // 2) :]}"
