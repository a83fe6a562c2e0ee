"""Spreadsheets.

XLSX is streamed here because the libraries hold a whole sheet, or all of its strings, in memory.
"""

import re
import sqlite3
from collections.abc import Callable, Generator, Iterator
from datetime import datetime, timedelta
from functools import cache, cached_property, partial
from pathlib import Path
from xml.etree.ElementTree import Element, iterparse, parse
from zipfile import ZipFile

from python_calamine import CalamineWorkbook, SheetVisibleEnum

from config.errors import InputError
from connectors.files.grids import MAX_COLUMNS, MAX_ROW_CHARS, TOO_LONG, Grid, GridLine, format_cell

MAX_UNPACKED_BYTES = 4 * 2**30
MAX_PACKING_RATIO = 200
MAX_OTHER_WORKBOOK_BYTES = 50 * 2**20
# Formats that Excel knows by number and never writes out, the Korean ones included.
_DATE_FORMAT_IDS = {*range(14, 23), *range(27, 37), *range(45, 48), *range(50, 59)}
_ESCAPED = re.compile("_x([0-9A-Fa-f]{4})_")


def open_workbook_grids(path: Path) -> list[Grid]:
    """XLS, XLSB and ODS, which are read whole."""
    if path.stat().st_size > MAX_OTHER_WORKBOOK_BYTES:
        raise InputError(f"{path.name} is over {MAX_OTHER_WORKBOOK_BYTES >> 20} MB. Save it as XLSX or CSV.")
    book = CalamineWorkbook.from_path(path)

    def iter_lines(sheet: str) -> Generator[GridLine]:
        rows = book.get_sheet_by_name(sheet, load_merged_cells=False).to_python(skip_empty_area=False)
        for number, cells in enumerate(rows, 1):
            yield GridLine(number, [format_cell(cell) for cell in cells])

    visible = [sheet.name for sheet in book.sheets_metadata if sheet.visible == SheetVisibleEnum.Visible]
    return [Grid(partial(iter_lines, sheet), sheet) for sheet in visible]


def open_xlsx_grids(path: Path) -> list[Grid]:
    book = _Workbook(path)
    return [Grid(partial(book.iter_lines, part), sheet) for sheet, part in book.visible_sheets.items()]


def _extract_text(item: Element, space: str) -> str:
    """Return a cell's plain or formatted text, without phonetic guides."""
    text = item.findtext(f"{space}t") or "".join(run.findtext(f"{space}t") or "" for run in item)
    return _ESCAPED.sub(lambda match: chr(int(match[1], 16)), text) if "_x" in text else text


@cache
def _to_column_index(letters: str) -> int:
    return sum((ord(letter) - 64) * 26**power for power, letter in enumerate(reversed(letters))) - 1


class _Workbook:
    def __init__(self, path: Path) -> None:
        self.path = path
        with ZipFile(path) as archive:
            unpacked = sum(part.file_size for part in archive.infolist())
            if unpacked > min(MAX_UNPACKED_BYTES, 2**24 + MAX_PACKING_RATIO * path.stat().st_size):
                raise InputError(f"{path.name} unpacks to {unpacked >> 20:,} MB, too much. Save it as CSV.")
            book = parse(archive.open("xl/workbook.xml")).getroot()
            links = parse(archive.open("xl/_rels/workbook.xml.rels")).getroot()
            parts = {link.get("Id"): re.sub("^(/xl/)?", "xl/", link.attrib["Target"]) for link in links}
            self.parts = {link.attrib["Type"].rpartition("/")[2]: parts[link.get("Id")] for link in links}
            styles = parse(archive.open(self.parts["styles"])).getroot() if "styles" in self.parts else book
        self.space = book.tag.removesuffix("workbook")
        self.visible_sheets = {
            sheet.attrib["name"]: parts[next(value for key, value in sheet.items() if key.endswith("}id"))]
            for sheet in book.iterfind("{*}sheets/{*}sheet")
            if sheet.get("state", "visible") == "visible"
        }
        from_1904 = any(each.get("date1904") in ("1", "true") for each in book.iterfind("{*}workbookPr"))
        self.epoch = datetime(1904, 1, 1) if from_1904 else datetime(1899, 12, 30)
        codes = {each.get("numFmtId"): each.get("formatCode", "") for each in styles.iterfind("*/{*}numFmt")}
        format_ids = [style.get("numFmtId", "0") for style in styles.iterfind("{*}cellXfs/{*}xf")]
        self.formats = {
            str(style): self._get_formatter(int(format_id), codes.get(format_id, ""))
            for style, format_id in enumerate(format_ids)
        }

    def _get_formatter(self, format_id: int, code: str) -> Callable[[float], str]:
        if format_id in _DATE_FORMAT_IDS or re.search("[dyh]", re.sub(r'".*?"|\[.*?]|\\.', "", code.lower())):
            return self._format_date
        if re.fullmatch("0{2,}", code):  # How a sheet shows 00123 while storing 123.
            return lambda number: format_cell(number).zfill(len(code))
        return format_cell

    def _format_date(self, days: float) -> str:
        is_date = 0 <= days < 2_900_000
        return format_cell(self.epoch + timedelta(seconds=round(days * 86_400)) if is_date else days)

    def _iter_elements(self, part: str, parent_tag: str, tag: str) -> Iterator[Element]:
        parent_tag, tag, parent = self.space + parent_tag, self.space + tag, Element("")
        with ZipFile(self.path) as archive, archive.open(part) as file:
            for event, element in iterparse(file, ("start", "end")):
                if element.tag == tag and event == "end":
                    yield element
                    parent.clear()
                elif element.tag == parent_tag:
                    parent = element

    @cached_property
    def _strings(self) -> sqlite3.Connection:
        """Cells refer to their text by number. A database with no name lives in a temporary file."""
        strings = sqlite3.connect("", check_same_thread=False)
        strings.execute("CREATE TABLE strings (id INTEGER PRIMARY KEY, text BLOB)")
        if part := self.parts.get("sharedStrings"):
            texts = (_extract_text(item, self.space) for item in self._iter_elements(part, "sst", "si"))
            encoded = (text.encode(errors="ignore") for text in texts)
            strings.executemany("INSERT INTO strings VALUES (?, ?)", enumerate(encoded))
        return strings

    def _read_cell(self, cell: Element) -> str:
        kind, value = cell.get("t", "n"), cell.findtext(f"{self.space}v")
        if kind == "inlineStr":
            return "".join(_extract_text(item, self.space) for item in cell.findall(f"{self.space}is"))
        if not value:
            return ""
        if kind == "s":
            found = self._strings.execute("SELECT text FROM strings WHERE id = ?", (int(value),)).fetchone()
            return found[0].decode() if found else ""
        if kind == "n":
            return self.formats.get(cell.get("s", "0"), format_cell)(float(value))
        return format_cell(value == "1") if kind == "b" else value

    def iter_lines(self, part: str) -> Generator[GridLine]:
        number = 0
        for row in self._iter_elements(part, "sheetData", "row"):
            number = int(row.get("r", number + 1))
            cells: list[str] = []
            for cell in row:
                letters = cell.get("r", "").rstrip("0123456789")
                position = _to_column_index(letters) if letters else len(cells)
                if position < MAX_COLUMNS:
                    cells += [""] * (position - len(cells))
                    cells.append(self._read_cell(cell))
            yield (
                GridLine(number, [], TOO_LONG)
                if sum(map(len, cells)) > MAX_ROW_CHARS
                else GridLine(number, cells)
            )
