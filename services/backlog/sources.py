"""The source of a backlog's tickets: a file, or a helpdesk's open tickets."""

from collections.abc import Iterable
from dataclasses import dataclass
from pathlib import Path

from config.errors import InputError
from connectors.files.tickets import FileOptions, TicketFile
from models.backlog.rows import TicketRow
from services.helpdesks.open_tickets import iter_open_tickets

__all__ = ["FileOptions", "Source", "open_source"]


@dataclass(frozen=True)
class Source:
    """`notices` report how the file's columns were interpreted."""

    name: str
    rows: Iterable[TicketRow]
    notices: list[str]


def open_source(file: Path | None, helpdesk: str | None, options: FileOptions) -> Source:
    if file and not helpdesk:
        found = TicketFile(file, options)
        return Source(found.name, found, found.notices)
    if file or not helpdesk:
        raise InputError("Give either a file of tickets or --from HELPDESK.")
    return Source(helpdesk, iter_open_tickets(helpdesk), [])
