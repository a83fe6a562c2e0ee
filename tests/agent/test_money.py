from decimal import Decimal

import pytest
from hypothesis import given
from hypothesis import strategies as st

from agent.money import Money


@given(st.integers(0, 10**15), st.sampled_from(["KRW", "USD", "KWD", "JPY", "EUR"]))
def test_an_amount_survives_its_text_form(minor, currency):
    assert Money.from_string(str(Money(minor, currency))) == Money(minor, currency)


@pytest.mark.parametrize(("major", "currency"), [("0.5", "KRW"), ("1.005", "USD"), ("NaN", "USD")])
def test_a_fraction_of_the_smallest_unit_is_refused(major, currency):
    with pytest.raises(ValueError, match="not a whole amount"):
        Money.from_major(Decimal(major), currency)
