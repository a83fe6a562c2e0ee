"""The common form of every file format: numbered lines of text cells."""

import gzip
from collections.abc import Callable, Generator
from dataclasses import dataclass
from datetime import datetime, time
from decimal import Decimal
from pathlib import Path
from typing import IO, NamedTuple

import chardet

from agent.json_utils import Json
from config.errors import InputError

MAX_ROW_CHARS = 1_000_000
MAX_COLUMNS = 2_000
TOO_LONG = f"it is longer than {MAX_ROW_CHARS:,} characters"
# No single-byte encoding: any bytes fit one, so it would win over the Korean in a mostly English file.
_ENCODINGS = ("utf-8", "utf-8-sig", "utf-16", "utf-16-le", "utf-16-be", "cp949")
_SAMPLE_BYTES = 4_000_000


class GridLine(NamedTuple):
    number: int
    cells: list[str]
    problem: str | None = None
    record: Json | None = None


@dataclass(frozen=True)
class Grid:
    """One interpretation of a file: a sheet, a list in a JSON document, or text split at one separator.

    JSON has no line of headings. It brings a `header` of its own, and a `record` on each line.
    """

    lines: Callable[[], Generator[GridLine]]
    sheet: str | None = None
    header: list[str] | None = None


def _is_gzip(path: Path) -> bool:
    return path.suffix.lower() == ".gz"


def get_format_suffix(path: Path) -> str:
    """Return the lower-case suffix of `path`, ignoring a final `.gz`."""
    return (Path(path.stem) if _is_gzip(path) else path).suffix.lower()


def open_text(path: Path, encoding: str, errors: str = "strict") -> IO[str]:
    if _is_gzip(path):
        return gzip.open(path, "rt", encoding=encoding, errors=errors)
    return path.open(encoding=encoding, errors=errors)


def detect_encoding(path: Path) -> str:
    with gzip.open(path) if _is_gzip(path) else path.open("rb") as file:
        sample = file.read(_SAMPLE_BYTES)
    found = chardet.detect(
        sample, max_bytes=_SAMPLE_BYTES, include_encodings=_ENCODINGS, no_match_encoding="utf-8"
    )
    if not found["encoding"]:
        raise InputError(f"{path.name} does not look like text. If it is, name its encoding with --encoding.")
    return found["encoding"]


def iter_text_lines(path: Path, encoding: str) -> Generator[str]:
    """Yield each line, truncated just past `MAX_ROW_CHARS` to bound memory.

    Undecodable bytes become lone surrogates, so they invalidate only their own row.
    """
    with open_text(path, encoding, "surrogateescape") as file:
        while line := file.readline(MAX_ROW_CHARS + 1):
            yield line
            while len(line) > MAX_ROW_CHARS and not line.endswith("\n"):
                line = file.readline(MAX_ROW_CHARS + 1)


def format_cell(value: object) -> str:
    """Return a typed cell's value as text."""
    match value:
        case str():
            return value
        case None:
            return ""
        case bool():
            return str(value).lower()
        case float() if abs(value) >= 1e15:
            return f"{value:.14E}"  # Spreadsheets keep 15 digits, so the rest would be invented.
        case float():
            return f"{Decimal(f'{value:.15g}'):f}"
        case datetime() if value.time() == time():
            return value.date().isoformat()
    return str(value)
