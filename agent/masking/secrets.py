"""Masks card and resident registration numbers, which are never stored."""

import re
from collections.abc import Callable, Iterator
from functools import cache
from typing import Any

from agent.json_utils import iter_leaves, map_leaves

CARD, RESIDENT = "[card number removed]", "[resident number removed]"

# Each pattern is a look-ahead of bounded length, so that a near miss hides no number that overlaps it.
_GAP = r"(?:[^\S\n]{0,2}[-‐-―−－._/][^\S\n]{0,2}|\s{1,3})"
_CARD_SHAPES = [
    re.compile(rf"(?<!\d)(?=({shape})(?!\d))")
    for shape in (
        rf"\d{{4}}(?:{_GAP}\d{{4}}){{3}}{_GAP}\d{{3}}",
        rf"\d{{4}}(?:{_GAP}?\d{{4}}){{3}}",
        rf"\d{{4}}{_GAP}\d{{6}}{_GAP}\d{{4,5}}",
        rf"\d{{4}}(?:{_GAP}\d{{4}}){{2}}{_GAP}\d{{1,3}}",
        r"\d{13,19}",
        r"\d(?:[ -]\d){14,15}",
    )
]
_ISSUED = re.compile(r"4\d{12}|3[0689]\d{12}|3[47]\d{13}|(?:2[2-7]|3[05689]|[45689]\d)\d{14}|[46]\d{18}")
_RESIDENT = re.compile(rf"(?<!\d)(?=(\d{{6}}{_GAP}?\d{{7}})(?!\d))")
_BIRTH_AND_SEX = re.compile(r"\d\d(?:0[1-9]|1[0-2])(?:0[1-9]|[12]\d|3[01])[1-8]")
_ANY_LONG_NUMBER = re.compile(rf"\d(?:{_GAP}?\d){{12}}")
_LABEL_END = r"\W{0,3}(?:number|no|id|번호)?\W{0,3}(?:is|[은는이가])?\W{0,4}$"
_CARD_LABEL = re.compile(rf"(?:card|카드){_LABEL_END}", re.IGNORECASE)
ID_FIELD = re.compile(
    r"(?:(?<![a-z])ids?|(?-i:Id)|ref|reference|code|sku|serial|imei|order(?:_?(?:no|number))?)$|track|invoice|waybill|주문번호|송장",
    re.IGNORECASE,
)
_SECRET_FIELD = re.compile(r"card|resident|national|rrn|카드|주민", re.IGNORECASE)


def extract_digits(text: str) -> str:
    """Return the decimal digits of `text` in ASCII, whatever their script."""
    return "".join(str(int(each)) for each in text if each.isdecimal())


def _passes_luhn(digits: str) -> bool:
    doubled = sum(sum(divmod(2 * int(each), 10)) for each in digits[-2::-2])
    return (doubled + sum(map(int, digits[::-2]))) % 10 == 0


def _find_secrets(text: str) -> Iterator[tuple[int, int, str]]:
    """Yield the start, end and mask of each card or resident registration number in `text`."""
    for shape in _CARD_SHAPES:
        for match in shape.finditer(text):
            digits, start = extract_digits(match[1]), match.start()
            # A mistyped card number gives away nearly all of the real one.
            called_a_card = len(digits) in (15, 16) and _CARD_LABEL.search(text, max(0, start - 30), start)
            if called_a_card or (_ISSUED.fullmatch(digits) and _passes_luhn(digits)):
                yield *match.span(1), CARD
    for match in _RESIDENT.finditer(text):
        # Numbers issued since 2020 have no check digit.
        if _BIRTH_AND_SEX.match(extract_digits(match[1])):
            yield *match.span(1), RESIDENT


def find_unambiguous_secrets(text: str) -> list[str]:
    """Return the digits of each card number, and of each resident number that has its separator."""
    return [
        extract_digits(text[start:end])
        for start, end, mask in _find_secrets(text)
        if mask == CARD or not text[start:end].isdecimal()
    ]


def mask_text(text: str, is_shops: Callable[[str], bool]) -> str:
    """Mask every secret, except those whose digits `is_shops` finds in the shop's own records."""
    if not _ANY_LONG_NUMBER.search(text):
        return text
    parts, done = [], 0
    for start, end, mask in sorted(_find_secrets(text), key=lambda span: (span[0], -span[1])):
        if end > done and not is_shops(extract_digits(text[start:end])):
            parts += [text[done:start], mask] if start >= done else []
            done = end
    return "".join([*parts, text[done:]])


def mask_data(data: Any, is_shops: Callable[[str], bool] | None = None) -> Any:
    """Mask a tool result. By default, a field's name tells which numbers are the shop's."""

    @cache
    def collect_ids() -> set[str]:
        return {
            extract_digits(str(value))
            for field, value in iter_leaves(data)
            if ID_FIELD.search(field) and not _SECRET_FIELD.search(field)
        }

    def mask_leaf(_field: str, value: Any) -> Any:
        if not isinstance(value, str | int):  # a photo's bytes, say
            return value
        masked = mask_text(str(value), is_shops or (lambda digits: digits in collect_ids()))
        return value if masked == str(value) else masked

    return map_leaves(data, mask_leaf)
