"""JSON and JSON Lines. A nested value is named by its path, such as `requester.email`."""

import json
from collections.abc import Callable, Generator, Iterator
from contextlib import closing, contextmanager
from functools import partial
from itertools import islice
from pathlib import Path
from types import SimpleNamespace
from typing import Any

import ijson

from agent.json_utils import Json, get_json_depth
from config.errors import InputError
from connectors.files.grids import (
    MAX_ROW_CHARS,
    TOO_LONG,
    Grid,
    GridLine,
    format_cell,
    get_format_suffix,
    iter_text_lines,
    open_text,
)

MAX_DEPTH = 32
_SAMPLED_RECORDS = 1_000
_TOO_DEEP = f"it is nested more than {MAX_DEPTH} deep"


def open_json_grids(path: Path, encoding: str) -> list[Grid]:
    """Detect JSON Lines by content, because helpdesks also export it with the suffix `.json`."""
    with closing(iter_text_lines(path, encoding)) as lines:
        first = list(islice(filter(str.strip, lines), 2))
    one_a_line = len(first) == 2 and _parse_line(1, first[0]).record is not None
    is_document = first and (get_format_suffix(path) == ".json" or first[0].lstrip().startswith("["))
    if one_a_line or not is_document:
        return [_create_grid(partial(_iter_lines, path, encoding))]
    return [
        _create_grid(partial(_iter_items, path, encoding, prefix), prefix.removesuffix(".item"))
        for prefix in _find_record_paths(path, encoding)
    ]


def flatten_record(record: Json, prefix: str = "") -> Iterator[tuple[str, str]]:
    """Yield (path, text) pairs. Lists of scalars are joined; lists of objects stay in `Row.record`."""
    for key, value in record.items():
        if isinstance(value, dict):
            yield from flatten_record(value, f"{prefix}{key}.")
        elif not isinstance(value, list):
            yield prefix + key, format_cell(value)
        elif not any(isinstance(item, dict | list) for item in value):
            yield prefix + key, ", ".join(map(format_cell, value))


def _create_grid(lines: Callable[[], Generator[GridLine]], name: str | None = None) -> Grid:
    with closing(lines()) as sample:
        records = (line.record or {} for line in islice(sample, _SAMPLED_RECORDS))
        header = list({key: None for record in records for key, _ in flatten_record(record)})
    return Grid(lines, name, header)


def _create_line(number: int, value: object) -> GridLine:
    if not isinstance(value, dict):
        return GridLine(number, [], "it is not a JSON object")
    size = sum(len(text) for _, text in flatten_record(value))
    return GridLine(number, [], TOO_LONG) if size > MAX_ROW_CHARS else GridLine(number, [], record=value)


def _parse_line(number: int, text: str) -> GridLine:
    if len(text) > MAX_ROW_CHARS:
        return GridLine(number, [], TOO_LONG)
    if get_json_depth(text.encode(errors="replace")) > MAX_DEPTH:
        return GridLine(number, [], _TOO_DEEP)
    try:
        return _create_line(number, json.loads(text, parse_float=str, strict=False))
    except ValueError as error:
        return GridLine(number, [], f"it is not valid JSON ({getattr(error, 'msg', 'a number is too long')})")


def _iter_lines(path: Path, encoding: str) -> Generator[GridLine]:
    for number, text in enumerate(iter_text_lines(path, encoding), 1):
        if text.strip():
            yield _parse_line(number, text)


@contextmanager
def _open_document(path: Path, encoding: str) -> Iterator[Any]:
    try:
        with open_text(path, encoding) as file:
            yield SimpleNamespace(read=lambda size: file.read(size).encode())
    except ijson.JSONError as error:
        cause = error.args[0].decode(errors="replace") if isinstance(error.args[0], bytes) else str(error)
        raise InputError(f"{path.name} is not valid JSON: {cause.splitlines()[0]}") from None


def _find_record_paths(path: Path, encoding: str) -> list[str]:
    """Return the paths that may hold records: a top-level list, a list under one or two keys, or one object.

    Reading to the end also rejects a truncated file before any of its rows is used.
    """
    paths: dict[str, None] = {}
    depth = 0
    with _open_document(path, encoding) as file:
        for prefix, event, _ in ijson.parse(file):
            if event == "start_map" or event == "start_array":
                depth += 1
                if depth > MAX_DEPTH:
                    raise InputError(f"{path.name}: {_TOO_DEEP}.")
                if event == "start_map" and depth <= 4 and prefix.split(".").count("item") == 1:
                    paths[prefix[: prefix.rindex("item") + 4]] = None
            elif event == "end_map" or event == "end_array":
                depth -= 1
    return list(paths)[:20] or [""]


def _iter_items(path: Path, encoding: str, prefix: str) -> Generator[GridLine]:
    with _open_document(path, encoding) as file:
        for number, value in enumerate(ijson.items(file, prefix), 1):
            yield _create_line(number, value)
