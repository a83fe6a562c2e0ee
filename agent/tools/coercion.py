"""Rewrites tool arguments that miss their JSON Schema in a way that has only one reading."""

import json
import re
from collections.abc import Iterable
from contextlib import suppress
from typing import Any

from agent.json_utils import Json

_MAX_DEPTH = 8
_WRAPPER_KEYS = ("arguments", "args", "input", "parameters", "params")


def coerce_arguments(arguments: object, schema: Json) -> object:
    """Return a corrected copy of `arguments`. Anything ambiguous is left for validation to reject."""
    if isinstance(arguments, dict) and len(arguments) == 1:
        [(key, inner)] = arguments.items()
        if key in _WRAPPER_KEYS and key not in schema.get("properties", {}):
            arguments = inner
    return _coerce_value(arguments, schema, schema, _MAX_DEPTH)


def _normalise_name(name: str) -> str:
    return "".join(name.casefold().replace("_", " ").replace("-", " ").split())


def _match_name(name: str, candidates: Iterable[object]) -> str:
    """Return the only candidate that differs from `name` in case or separators alone, or else `name`."""
    key = _normalise_name(name)
    matches = [each for each in candidates if isinstance(each, str) and _normalise_name(each) == key]
    return matches[0] if len(matches) == 1 and any(map(str.isalpha, key)) else name


def _resolve_schema(schema: object, root: Json) -> Json:
    """Follow a local `$ref` and a nullable `anyOf`. Return `{}` for a schema that has several forms."""
    for _ in range(_MAX_DEPTH):
        if not isinstance(schema, dict):
            break
        if "$ref" in schema:
            section, _, name = schema["$ref"].removeprefix("#/").partition("/")
            schema = root.get(section, {}).get(name) if section in ("$defs", "definitions") else None
        elif "anyOf" in schema:
            options = [each for each in schema["anyOf"] if each != {"type": "null"}]
            schema = options[0] if len(options) == 1 else None
        else:
            return schema
    return {}


def _coerce_value(value: Any, schema: object, root: Json, depth: int) -> object:
    schema = _resolve_schema(schema, root)
    expected_type = schema.get("type")
    if value is None or depth == 0 or not isinstance(expected_type, str):
        return value
    if (
        expected_type in ("array", "object")
        and isinstance(value, str)
        and value.lstrip().startswith(("[", "{"))
    ):
        try:
            value = json.loads(value)
        except ValueError, RecursionError:
            return value
    if expected_type == "array":
        if isinstance(value, str) and ("," in value or not value.strip()):  # one item, several or none
            return value
        items = value if isinstance(value, list) else [value]
        return [_coerce_value(item, schema.get("items"), root, depth - 1) for item in items]
    if isinstance(value, list) and len(value) == 1 and value[0] is not None:
        value = value[0]
    if expected_type == "object" and isinstance(value, dict):
        return _coerce_object(value, schema, root, depth)
    return _coerce_text(value, schema) if isinstance(value, str) else value


def _coerce_text(text: str, schema: Json) -> str:
    if "enum" in schema:
        return _match_name(text, schema["enum"])
    with suppress(KeyError, re.error):
        if not re.search(schema["pattern"], text) and re.search(schema["pattern"], text.upper()):
            return text.upper()
    return text


def _coerce_object(value: Json, schema: Json, root: Json, depth: int) -> Json:
    properties, required = schema.get("properties", {}), schema.get("required", ())
    names = [_match_name(key, properties) for key in value]
    if not properties or len(set(names)) < len(names):
        return value
    return {
        name: _coerce_value(item, properties.get(name), root, depth - 1)
        for name, item in zip(names, value.values(), strict=True)
        if name in required or not _is_omitted(item, _resolve_schema(properties.get(name), root))
    }


def _is_omitted(value: object, schema: Json) -> bool:
    """An empty string never omits a list, because omitting the items of a return selects all of them."""
    is_numeric = schema.get("type") in ("integer", "number")
    return value is None or (is_numeric and value in ("", "null", "None"))
