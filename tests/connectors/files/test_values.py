from datetime import datetime
from decimal import Decimal
from zoneinfo import ZoneInfo

import pytest
from babel.numbers import format_currency
from hypothesis import given
from hypothesis import strategies as st

from connectors.files.values import parse_amount, parse_timestamp

SEOUL = ZoneInfo("Asia/Seoul")


def test_amount_formats_are_parsed():
    expected = {
        "₩89,000": (89000, "KRW"),
        "89,000 원": (89000, "KRW"),
        "3만 5천원": (35000, "KRW"),
        "$1,299.50": (Decimal("1299.5"), "$"),
        "1.299,50 €": (Decimal("1299.5"), "EUR"),
        "usd 12": (12, "USD"),
        "12,5": (Decimal("12.5"), None),
        "1.2895E+03": (Decimal("1289.5"), None),
        "(8.00)": (-8, None),
    }
    assert {text: parse_amount(text) for text in expected} == expected
    assert (parse_amount("1.200", "comma")[0], parse_amount("1.200", "point")[0]) == (1200, Decimal("1.2"))


@pytest.mark.parametrize("text", ["1.200", "1,2,3", "12 abc", "NaN", "1e9", "10%", "."])
def test_an_unclear_amount_is_refused(text):
    with pytest.raises(ValueError):
        parse_amount(text)


@given(st.integers(0, 10**11), st.sampled_from(["en_US", "de_DE", "fr_FR", "de_CH", "ko_KR"]))
def test_amount_round_trips_in_any_locale(cents, locale):
    amount = Decimal(cents) / 100
    assert parse_amount(format_currency(amount, "EUR", locale=locale)) == (amount, "EUR")


@pytest.mark.parametrize(
    "text",
    [
        "2027-01-14 15:05",
        "2027-01-14T06:05:00Z",
        "2027-01-14 01:05:00 -0500",
        "2027. 1. 14. 오후 3:05",
        "2027년 1월 14일 (목) 15시 5분",
        "14.01.2027 15:05",
        "1/14/2027 3:05 PM",
        "Jan 14, 2027 3:05pm KST",
        "46401.628472",
    ],
)
def test_date_formats_are_parsed(text):
    assert parse_timestamp(text, SEOUL) == datetime(2027, 1, 14, 15, 5)


@pytest.mark.parametrize(
    "text", ["01/02/2027", "27.01.14", "March 2027", "2027-02-30", "1/14/2027 3:05 CST", "7"]
)
def test_an_unclear_date_is_refused(text):
    with pytest.raises(ValueError):
        parse_timestamp(text, SEOUL)


@given(
    st.dates(datetime(2000, 1, 1).date(), datetime(2099, 1, 1).date()),
    st.sampled_from([("dmy", "%d/%m/%Y"), ("mdy", "%m/%d/%y"), ("ymd", "%y.%m.%d"), ("dmy", "%Y/%m/%d")]),
)
def test_explicit_date_order_resolves_any_date(day, form):
    assert parse_timestamp(day.strftime(form[1]), SEOUL, form[0]).date() == day
