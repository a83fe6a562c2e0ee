"""Streams a table's rows from any supported file format."""

import codecs
import re
import unicodedata
import zlib
from collections.abc import Iterator, Mapping, Sequence
from contextlib import closing, contextmanager
from dataclasses import dataclass
from itertools import islice
from pathlib import Path
from xml.etree.ElementTree import ParseError
from zipfile import BadZipFile

from python_calamine import CalamineError

from agent.json_utils import Json, sanitise_value
from config.errors import InputError
from connectors.files.columns import Column, match_columns, normalise_heading
from connectors.files.delimited import open_delimited_grids
from connectors.files.grids import MAX_COLUMNS, Grid, GridLine, detect_encoding, get_format_suffix
from connectors.files.json_records import flatten_record, open_json_grids
from connectors.files.workbooks import open_workbook_grids, open_xlsx_grids

__all__ = ["SUFFIXES", "Column", "MissingColumnError", "Row", "Table", "TableFile", "read_table"]

HEADER_WITHIN_ROWS = 50
_XLSX, _OTHER_WORKBOOKS, _JSON = {".xlsx", ".xlsm"}, {".xls", ".xlsb", ".ods"}, {".json", ".jsonl", ".ndjson"}
SUFFIXES = {".csv", ".tsv", ".txt"} | _XLSX | _OTHER_WORKBOOKS | _JSON
_ARCHIVES = {".zip", ".7z", ".rar", ".tar", ".tgz", ".bz2", ".xz", ".zst"}
_ENCODING_ADVICE = "name it with --encoding, such as cp1252 for Western Excel"
_UNDECODED = re.compile("[\udc80-\udcff]")
_ROUNDED = re.compile(r"\d(\.\d+)?[Ee]\+\d+")
_GROUPED_ID = re.compile(r"[1-9]\d{0,2}([, \u202f]\d{3})+")
_FORMATTED_ID = re.compile(r"""(\d+)\.0|'(\d+)|="(.*)\"""")


class MissingColumnError(InputError):
    """The file is readable, but has no heading for a required column."""


@dataclass(frozen=True, slots=True)
class Row:
    """`number` is the row as a spreadsheet shows it, the line in JSON Lines, or the place in a JSON list.

    `cells` holds the trimmed, non-empty cells by column name. A row with a `problem` must not be used.
    `record` is the whole object, as it stands in a JSON file.
    """

    number: int
    cells: dict[str, str]
    problem: str | None = None
    record: Json | None = None


@dataclass(frozen=True)
class Table:
    """Each iteration reads the file afresh. `positions` has the columns that were found in `header`."""

    path: Path
    header: list[str]
    positions: dict[str, int]
    _columns: Sequence[Column]
    _chosen: Mapping[str, str]
    _grid: Grid
    _header_number: int

    def __iter__(self) -> Iterator[Row]:
        ids = [column.name for column in self._columns if column.is_id]
        required = [column.name for column in self._columns if column.required and not column.allows_empty]
        with _translate_errors(self.path), closing(self._grid.lines()) as lines:
            for line in lines:
                if line.number <= self._header_number or line.cells == self.header != []:
                    continue
                if line.problem:
                    yield Row(line.number, {}, line.problem)
                elif line.record or any(map(str.strip, line.cells)):
                    yield self._parse_row(line, ids, required)

    def iter_raw_rows(self) -> Iterator[tuple[int, list[str]]]:
        """Yield each row's number and its unparsed cells, in the order of `header`."""
        with _translate_errors(self.path), closing(self._grid.lines()) as lines:
            for line in lines:
                if line.record:
                    flat = dict(flatten_record(line.record))
                    yield line.number, [flat.get(heading, "") for heading in self.header]
                else:
                    yield line.number, line.cells

    def list_ignored_headings(self) -> list[str]:
        used = set(self.positions.values())
        return [each for index, each in enumerate(self.header) if each.strip() and index not in used]

    def describe_columns(self) -> str:
        """Return one line that lists the columns read, each with its heading, and the headings ignored."""
        headings = [sanitise_value(heading).strip()[:40] for heading in self.header]
        used = [
            name if headings[index] == name else f"{name} ({headings[index]})"
            for name, index in self.positions.items()
        ]
        ignored = [sanitise_value(heading).strip()[:40] for heading in self.list_ignored_headings()]
        return f"Columns read: {', '.join(used) or 'none'}. Ignored: {', '.join(ignored) or 'none'}."

    def _parse_row(self, line: GridLine, ids: list[str], required: list[str]) -> Row:
        values, positions, problem = line.cells, self.positions, None
        if line.record:
            keys, values = self._flatten_record(line.record)
            positions = self.positions if keys == self.header else self._match_record_keys(keys)
        elif any(map(str.strip, values[len(self.header) :])):
            problem = (
                "it has more cells than there are headings; a cell that holds the separator needs quotes"
            )
        cells = {}
        for name, position in positions.items():
            if position < len(values) and (value := values[position].strip()):
                if not (value.isascii() and value.isprintable()):
                    if _UNDECODED.search(value):
                        problem = f"{name} is in another encoding; {_ENCODING_ADVICE}"
                    value = unicodedata.normalize("NFC", sanitise_value(value))
                    value = value.replace("\r\n", "\n").replace("\xa0", " ").strip()
                if value:
                    cells[name] = value
        for name in ids:
            if (value := cells.get(name, "0")).isalnum():
                continue
            if dressed := _FORMATTED_ID.fullmatch(value):
                cells[name] = dressed[1] or dressed[2] or dressed[3]
            elif _GROUPED_ID.fullmatch(value):
                cells[name] = "".join(filter(str.isdigit, value))
            elif _ROUNDED.fullmatch(value):
                problem = f"a spreadsheet rounded {name} to {value}; format that column as text"
        if not problem and (empty := [name for name in required if not cells.get(name)]):
            problem = f"{' and '.join(empty)} {'is' if len(empty) == 1 else 'are'} empty"
        return Row(line.number, cells, problem, line.record)

    @staticmethod
    def _flatten_record(record: Json) -> tuple[list[str], list[str]]:
        flat = dict(flatten_record(record))
        return list(flat), list(flat.values())

    def _match_record_keys(self, keys: list[str]) -> dict[str, int]:
        """Match the columns again, because JSON records need not all have the same keys."""
        known = {name: self.header[position] for name, position in self.positions.items()}
        positions = {name: keys.index(key) for name, key in known.items() if key in keys}
        if len(positions) == len(keys) or set(self.header).issuperset(keys):
            return positions
        found = match_columns(keys, self._columns, self._chosen)
        return {name: indexes[0] for name, indexes in found.items()} | positions


class TableFile:
    """An opened file, whose first rows are read once and can be matched against several sets of columns."""

    def __init__(self, path: Path, encoding: str | None = None, sheet: str | None = None) -> None:
        self._path = path
        with _translate_errors(path):
            self._candidates = [
                (grid, _list_header_candidates(grid)) for grid in _open_grids(path, encoding, sheet)
            ]

    def list_candidate_headers(self) -> list[list[str]]:
        return [line.cells[:MAX_COLUMNS] for _, lines in self._candidates for line in lines]

    def select_columns(
        self, columns: Sequence[Column], overrides: Mapping[str, str], ignored_headings: Sequence[str] = ()
    ) -> Table:
        """`overrides` maps column names to headings. No column matches one of `ignored_headings`."""
        path, names = self._path, [column.name for column in columns]
        if unknown := overrides.keys() - names:
            raise InputError(f"--column: {min(unknown)!r} is none of {', '.join(names)}.")
        needed = [column.name for column in columns if column.required or column.name in overrides]
        chosen = {**overrides, **{f"ignored {heading}": heading for heading in ignored_headings}}

        def score_header(line: GridLine) -> tuple[bool, int, bool]:
            found = match_columns(line.cells[:MAX_COLUMNS], columns, chosen)
            return bool(found) and all(name in found for name in needed), len(found), len(line.cells) > 1

        headers = [(grid, max(lines, key=score_header)) for grid, lines in self._candidates]
        grid, line = max(headers, key=lambda each: score_header(each[1]))
        if not any(map(str.strip, line.cells)):
            raise InputError(
                f"{path.name} has no rows" + (f" that can be read: {line.problem}." if line.problem else ".")
            )
        if len(line.cells) > MAX_COLUMNS:
            raise InputError(f"{path.name} has more than {MAX_COLUMNS:,} columns.")
        found = match_columns(line.cells, columns, chosen)
        if missing := [name for name in needed if name not in found] or ([] if found else names[:1]):
            expected = " or ".join(repr(chosen[name]) if name in chosen else name for name in missing)
            seen = ", ".join(sanitise_value(cell)[:40] for cell in line.cells[:30] if cell)
            raise MissingColumnError(
                f"{path.name} has no column for {expected}. Its headings are: {seen}. "
                f"Name the right one with --column {missing[0]}=HEADING, or give --encoding if they look garbled."
            )
        sheets = [each.sheet for each, top in headers if each.sheet and score_header(top)[0]]
        if len(sheets) > 1:
            raise InputError(
                f"{path.name} has such a table in {' and '.join(sheets)}. Choose one with --sheet."
            )
        for name, indexes in found.items():
            if len(indexes) > 1:
                rivals = [line.cells[index] for index in indexes]
                same = len(set(map(normalise_heading, rivals))) == 1
                remedy = "Rename all but one." if same else f"Choose one with --column {name}=HEADING."
                raise InputError(f"{path.name}: {name} could be {' or '.join(map(repr, rivals))}. {remedy}")
        positions = {name: indexes[0] for name, indexes in found.items()}
        return Table(path, line.cells, positions, columns, chosen, grid, line.number)


def read_table(
    path: Path,
    columns: Sequence[Column],
    *,
    encoding: str | None = None,
    overrides: Mapping[str, str] | None = None,
    sheet: str | None = None,
) -> Table:
    """Raises `InputError` for a file that cannot be used at all."""
    return TableFile(path, encoding, sheet).select_columns(columns, overrides or {})


def _open_grids(path: Path, encoding: str | None, sheet: str | None) -> list[Grid]:
    suffix = get_format_suffix(path)
    is_workbook = suffix in _XLSX or suffix in _OTHER_WORKBOOKS
    if suffix in _ARCHIVES or (is_workbook and suffix != path.suffix.lower()):
        raise InputError(f"{path.name} is a compressed archive. Extract it first.")
    if is_workbook:
        grids = open_xlsx_grids(path) if suffix in _XLSX else open_workbook_grids(path)
    else:
        try:
            codecs.lookup(encoding := encoding or detect_encoding(path))
        except LookupError:
            raise InputError(f"--encoding: {encoding!r} is unknown. Try utf-8, cp949 or utf-16.") from None
        grids = (open_json_grids if suffix in _JSON else open_delimited_grids)(path, encoding)
    if named := [grid for grid in grids if sheet in (None, grid.sheet)]:
        return named
    sheets = ", ".join(grid.sheet for grid in grids if grid.sheet) or "none"
    raise InputError(f"{path.name} has no sheet {sheet or 'that is visible'}. Its sheets are: {sheets}.")


def _list_header_candidates(grid: Grid) -> list[GridLine]:
    """Return the first non-blank lines of `grid`."""
    if grid.header is not None:
        return [GridLine(0, grid.header)]
    with closing(grid.lines()) as lines:
        filled = (line for line in lines if line.problem or any(line.cells))
        return list(islice(filled, HEADER_WITHIN_ROWS)) or [GridLine(0, [])]


@contextmanager
def _translate_errors(path: Path) -> Iterator[None]:
    try:
        yield
    except OSError as error:
        raise InputError(f"{path} cannot be read: {error.strerror or error}.") from None
    except UnicodeError:
        raise InputError(f"{path.name} is in another encoding; {_ENCODING_ADVICE}.") from None
    except (BadZipFile, CalamineError, EOFError, KeyError, ParseError, ValueError, zlib.error) as error:
        raise InputError(
            f"{path.name} is damaged, locked with a password, or not really {path.suffix} ({error}). "
            "If Excel opens it, save it from there as XLSX or CSV."
        ) from None
