"""Matches the requested columns with a file's headings."""

import re
import unicodedata
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import lru_cache

from config.errors import InputError


@dataclass(frozen=True)
class Column:
    """A column to find. Case, spaces and punctuation are ignored, so `ticket_id` matches `Ticket ID`.

    A heading equal to `name` wins. Otherwise two `aliases` in one file make it ambiguous. `fallbacks` are
    tried last, in order. An id loses the `.0` that spreadsheets add, and is refused if they rounded it.
    """

    name: str
    aliases: Sequence[str] = ()
    required: bool = False
    fallbacks: Sequence[str] = ()
    is_id: bool = False
    allows_empty: bool = False  # `required` then applies only to the heading


@lru_cache(maxsize=4096)
def normalise_heading(heading: str) -> str:
    return re.sub(r"[\W_]+", "", unicodedata.normalize("NFKC", heading).casefold().replace("#", "no"))


def match_columns(
    header: Sequence[str], columns: Sequence[Column], chosen: Mapping[str, str]
) -> dict[str, list[int]]:
    """Return, for each column found in `header`, the indexes of its equally good matches."""
    keys = [normalise_heading(heading) for heading in header]
    taken = {normalise_heading(heading) for heading in chosen.values()}
    found = {}
    for column in columns:
        ranks = [[column.name], column.aliases, *([name] for name in column.fallbacks)]
        expected = [set(map(normalise_heading, rank)) - taken for rank in ranks]
        for rank in [{normalise_heading(chosen[column.name])}] if column.name in chosen else expected:
            if positions := [position for position, key in enumerate(keys) if key in rank]:
                found[column.name] = positions
                break
    return found


def parse_pairs(options: Sequence[str], usage: str) -> dict[str, str]:
    """Parse repeated `KEY=VALUE` options. `usage` starts the error message for a malformed one."""
    pairs = [option.partition("=") for option in options]
    for key, _, value in pairs:
        if not (key.strip() and value.strip()):
            raise InputError(f"{usage}; got {key!r}.")
    return {key.strip(): value.strip() for key, _, value in pairs}


def parse_overrides(options: Sequence[str]) -> dict[str, str]:
    """Parse `--column text=문의내용` options into a mapping from column name to heading."""
    return parse_pairs(options, "--column takes NAME=HEADING, such as text=Body")
