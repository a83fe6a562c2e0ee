"""Reads CSV, TSV and other delimited text."""

import csv
from collections import deque
from collections.abc import Generator, Iterator
from functools import partial
from itertools import count
from pathlib import Path

from connectors.files.grids import MAX_ROW_CHARS, TOO_LONG, Grid, GridLine, get_format_suffix, iter_text_lines

csv.field_size_limit(MAX_ROW_CHARS)


def open_delimited_grids(path: Path, encoding: str) -> list[Grid]:
    separators = "\t,;|" if get_format_suffix(path) == ".tsv" else ",\t;|"
    return [Grid(partial(_iter_lines, path, encoding, separator)) for separator in separators]


def _iter_lines(path: Path, encoding: str, separator: str) -> Generator[GridLine]:
    source = iter_text_lines(path, encoding)
    used: list[str] = []
    again: deque[str] = deque()

    def feed_lines() -> Iterator[str]:
        while line := again.popleft() if again else next(source, ""):
            used.append(line)
            yield line

    def create_reader() -> Iterator[list[str]]:
        return csv.reader(feed_lines(), delimiter=separator, strict=True, skipinitialspace=True)

    reader = create_reader()
    for number in count(1):
        used.clear()
        try:
            cells = next(reader)
        except StopIteration:
            return
        except csv.Error as error:
            yield _diagnose_line(number, used[0], separator, "field limit" in str(error))
            # A quote that never closes has swallowed the rows below it, so those are read again.
            again.extendleft(reversed(used[1:]))
            reader = create_reader()
        else:
            yield (
                GridLine(number, [], TOO_LONG)
                if sum(map(len, used)) > MAX_ROW_CHARS
                else GridLine(number, cells)
            )


def _diagnose_line(number: int, line: str, separator: str, overflowed: bool) -> GridLine:
    if len(line) > MAX_ROW_CHARS:
        return GridLine(number, [], TOO_LONG)
    if line.count('"') % 2:
        return GridLine(number, [], "a quote is not closed" + (f", or {TOO_LONG}" if overflowed else ""))
    if separator == "\t":  # Many programs write TSV with no quoting at all.
        return GridLine(number, line.rstrip("\n").split("\t"))
    return GridLine(number, [], "text follows a closing quote; a quote inside a cell must be doubled")
