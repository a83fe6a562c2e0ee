"""Compares e-mail addresses and phone numbers regardless of formatting."""

import re

MIN_PHONE_DIGITS = 8
MAX_COUNTRY_CODE_DIGITS = 3


def _extract_digits(phone: str) -> str:
    """Return the digits of `phone`, without a leading trunk or international prefix of zeros."""
    return re.sub(r"\D", "", phone).lstrip("0")


def is_same_contact(given: str, known: str) -> bool:
    if "@" in given or "@" in known:
        return given.strip().casefold() == known.strip().casefold()
    short, long = sorted((given, known), key=lambda phone: len(_extract_digits(phone)))
    extra = len(_extract_digits(long)) - len(_extract_digits(short))
    has_country_code = long.lstrip("( ").startswith(("+", "00")) and extra <= MAX_COUNTRY_CODE_DIGITS
    return (
        len(_extract_digits(short)) >= MIN_PHONE_DIGITS
        and _extract_digits(long).endswith(_extract_digits(short))
        and (not extra or has_country_code)
    )
