"""`[backlog]`: how a file of tickets is processed."""

import re
from datetime import datetime, time, timedelta
from decimal import Decimal
from pathlib import Path
from typing import Annotated, Self

from pydantic import AfterValidator, Field, NonNegativeFloat, PositiveFloat, PositiveInt, model_validator

from config.section import Section

_TIME_OF_DAY = re.compile(r"([01]?\d|2[0-3]):([0-5]\d)")
_DURATION = re.compile(r"(\d{1,5}(?:\.\d+)?) ?([dhms])")
_UNITS = {"d": "days", "h": "hours", "m": "minutes", "s": "seconds"}


def parse_deadline(text: str) -> time | timedelta:
    """Parse a time of day in the shop's time zone, or a duration such as `8h` or `1h30m`."""
    text = text.strip().lower()
    if clock := _TIME_OF_DAY.fullmatch(text):
        return time(int(clock[1]), int(clock[2]))
    span = sum((timedelta(**{_UNITS[unit]: float(n)}) for n, unit in _DURATION.findall(text)), timedelta())
    if not span or _DURATION.sub("", text).strip():
        raise ValueError(f"{text!r} is neither a time of day, such as 07:00, nor a span, such as 8h or 90m")
    return span


def _validate_deadline(text: str) -> str:
    parse_deadline(text)
    return text


Deadline = Annotated[str, AfterValidator(_validate_deadline)]


class Schedule(Section):
    """A run that starts every day at `at`, in the shop's time zone."""

    at: time
    file: Path | None = None
    helpdesk: str | None = None
    out: Path | None = None
    deadline: Deadline = "07:00"
    max_cost: Decimal | None = Field(default=None, ge=0, le=1_000_000)
    encoding: str | None = None
    columns: dict[str, str] = Field(default_factory=dict)

    @model_validator(mode="after")
    def _validate_paths(self) -> Self:
        if (self.file is None) == (self.helpdesk is None):
            raise ValueError("give either file or helpdesk")
        if self.out and self.out.suffix.lower() not in (".csv", ".xlsx", ".jsonl"):
            raise ValueError("out must end in .csv, .xlsx or .jsonl")
        return self


def expand_date(path: Path, start: datetime) -> Path:
    return Path(str(path).replace("{date}", f"{start:%Y-%m-%d}"))


class BacklogSettings(Section):
    deadline: Deadline = "24h"
    portion: int = Field(default=200, ge=1, le=5000)
    workers: PositiveInt = 2
    nice: int = Field(default=10, ge=0, le=19)
    lookups_at_once: PositiveInt = 8
    batch_size: int = Field(default=2000, ge=1, le=20_000)
    batch_tries: PositiveInt = 3
    batch_poll_s: PositiveFloat = 30
    lost_batch_wait_s: NonNegativeFloat = 30
    live_per_minute: PositiveInt = 500
    schedule: Schedule | None = None
