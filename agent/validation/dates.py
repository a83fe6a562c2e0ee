"""Reads dates as people write them, in English and Korean."""

import re
from dataclasses import dataclass

_MONTHS = "jan feb mar apr may jun jul aug sep oct nov dec".split()
_NAME = (
    r"(?<![A-Za-z])(?P<month>jan(?:uary)?|feb(?:ruary)?|mar(?:ch)?|apr(?:il)?|(?-i:May|MAY)|june?|july?|aug(?:ust)?"
    r"|sep(?:t|tember)?|oct(?:ober)?|nov(?:ember)?|dec(?:ember)?)(?![A-Za-z])\.?"
)
_ANY_DAY = r"(?:3[01]|[12]\d|0?[1-9])(?!\d)"
_DAY, _MONTH, _YEAR = rf"(?P<day>{_ANY_DAY})", r"(?P<month>1[0-2]|0?[1-9])", r"(?P<year>(?:19|20)\d\d)(?!\d)"
_TH = r"(?:st|nd|rd|th)?"
_UNTIL = rf"(?: ?(?:[-–~]|to|and|or) ?(?P<last>{_ANY_DAY}){_TH}(?! ?(?:[a-z]* ?days|[ap]m|:\d)))?"
_START = r"(?<![\dA-Za-z#/_.-])"
_TIME = r"(?:T[\d:.]{5,15}(?:Z|[+-][\d:]{4,5})?)?"
_DATES = [
    re.compile(pattern, re.IGNORECASE)
    for pattern in (
        rf"{_START}{_YEAR}(?:[-/]|\. ?){_MONTH}(?:[-/]|\. ?){_DAY}{_TIME}(?!-\d)",
        rf"(?<!\d)(?:{_YEAR}년 ?)?{_MONTH}월 ?{_DAY}(?:일?(?: ?[-–~] ?|부터 |에서 )(?P<last>{_ANY_DAY}))?일",
        rf"{_NAME} ?(?:the )?{_DAY}{_TH}{_UNTIL}(?:,? {_YEAR})?",
        rf"{_START}{_DAY}{_TH}{_UNTIL} (?:of )?{_NAME}(?:,? {_YEAR})?",
        rf"{_START}(?P<either>{_ANY_DAY})[-/.]{_DAY}[-/.]{_YEAR}",
        rf"{_START}(?!24/7|1/2 )(?P<either>{_ANY_DAY})/{_DAY}(?:/\d\d)?(?![/\d]| ?(?:stars?|점|inch|\"))",
        rf"\b(?:on|by|until) the {_DAY}(?:st|nd|rd|th)\b(?! (?:floor|day|business|item|order|attempt|try))",
        rf"(?:예정일|도착일|배송일|환불일)[은이:] ?{_DAY}일",
        rf"(?:이번 ?달|다음 ?달|오는) {_DAY}일",
    )
]
_RATING = re.compile(r"(?:rat(?:ed|ing)|평점|별점|size)\D{0,12}$", re.IGNORECASE)


@dataclass(frozen=True, slots=True)
class Day:
    """`readings` holds each (month, day) that the text may mean. What it leaves out is None."""

    text: str
    year: int | None
    readings: frozenset[tuple[int | None, int]]

    def matches(self, source: Day) -> bool:
        return (not self.year or not source.year or self.year == source.year) and any(
            day == known_day and month in (None, known_month)
            for month, day in self.readings
            for known_month, known_day in source.readings
        )


def _parse_days(match: re.Match[str]) -> list[Day]:
    parts = match.groupdict()
    year, day = int(parts["year"]) if parts.get("year") else None, int(parts["day"])
    if first := int(parts.get("either") or 0):
        readings = frozenset(each for each in ((first, day), (day, first)) if each[0] <= 12)
        is_date = readings and not _RATING.search(match.string, max(0, match.start() - 20), match.start())
        return [Day(match[0], year, readings)] if is_date else []
    name = (parts.get("month") or "").lower()
    month = None if not name else int(name) if name.isdigit() else _MONTHS.index(name[:3]) + 1
    return [Day(match[0], year, frozenset({(month, int(each))})) for each in (day, parts.get("last")) if each]


def take_days(text: str) -> tuple[list[Day], str]:
    """The dates, and the text with blanks in their place."""
    found: list[Day] = []

    def consume_match(match: re.Match[str]) -> str:
        found.extend(days := _parse_days(match))
        return " " * len(match[0]) if days else match[0]

    for pattern in _DATES:
        text = pattern.sub(consume_match, text)
    return found, text
