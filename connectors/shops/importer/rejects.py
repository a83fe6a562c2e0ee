"""Writes the rows that `--skip-bad-rows` rejected, with their reasons and their original cells."""

from collections import Counter
from collections.abc import Iterator, Sequence
from pathlib import Path

from sqlalchemy import func, select

from agent.json_utils import sanitise_value
from config.errors import InputError
from connectors.files.results import Cell, check_output, write_table
from connectors.files.tables import Table
from connectors.shops.importer import staging
from connectors.shops.importer.staging import Stage

_PAGE_SIZE = 5_000
_rejected = staging.rejections.c


def check_rejects_path(path: Path, sources: Sequence[Path]) -> None:
    check_output(path)
    if path.exists() and any(map(path.samefile, sources)):
        raise InputError(f"{path} is being imported. Name another file with --rejects.")


def write_rejects(stage: Stage, tables: Sequence[Table], path: Path) -> int:
    """Return the number of rejected rows. If there are none, `path` is not written."""
    locations = select(_rejected.file, _rejected.number).distinct().subquery()
    row_counts = dict(
        stage.tx.execute(select(locations.c.file, func.count()).group_by(locations.c.file)).all()
    )
    if not row_counts:
        return 0
    headers = {index: _number_duplicates(tables[index].header) for index in sorted(row_counts)}
    headings = list(dict.fromkeys(heading for header in headers.values() for heading in header))

    def iter_rows() -> Iterator[list[Cell]]:
        for index, header in headers.items():
            raw_rows, name = tables[index].iter_raw_rows(), sanitise_value(tables[index].path.name)
            for number, reason in _iter_reasons(stage, index):
                values = sanitise_value(next((cells for each, cells in raw_rows if each == number), []))
                cells = dict(zip(header, values, strict=False))
                yield [name, number, reason, *map(cells.get, headings), ",".join(values[len(header) :])]

    write_table(
        path, ["source_file", "source_row", "rejection_reason", *headings, "extra_cells"], iter_rows()
    )
    return int(sum(row_counts.values()))


def _number_duplicates(header: Sequence[str]) -> list[str]:
    counts: Counter[str] = Counter()
    unique = []
    for heading in map(sanitise_value, header):
        counts[heading] += 1
        unique.append(heading if counts[heading] == 1 else f"{heading} {counts[heading]}")
    return unique


def _iter_reasons(stage: Stage, file_index: int) -> Iterator[tuple[int, str]]:
    query = select(_rejected.number, func.min(_rejected.reason)).where(_rejected.file == file_index)
    query, last_number = query.group_by(_rejected.number).order_by(_rejected.number).limit(_PAGE_SIZE), 0
    while page := stage.tx.execute(query.where(_rejected.number > last_number)).all():
        for last_number, reason in page:
            yield last_number, reason
