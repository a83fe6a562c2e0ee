"""Reads the amount that a custom write pays out."""

from decimal import Decimal

from agent.errors import ToolError
from agent.json_utils import Json
from agent.money import Money
from agent.policy import AMOUNT_UNKNOWN
from config.tools import CustomToolSettings


def parse_payout(
    traits: CustomToolSettings, arguments: Json, currency: str | None
) -> tuple[Money | None, str | None]:
    """Return the payout, and the reason why a person must approve the write if the payout is unknown."""
    name = traits.amount_argument
    if name is False:
        return None, None
    if name is None or name not in arguments or currency is None:
        return None, AMOUNT_UNKNOWN
    try:
        amount = Decimal(str(arguments[name]))
        payout = Money.from_major(
            amount * Money(1, currency).major if traits.amount_unit == "minor" else amount, currency
        )
    except ArithmeticError, ValueError:
        payout = None
    if payout is None or payout.minor < 0:
        problem = f"{name} must be a non-negative amount of {currency}, in {traits.amount_unit} units."
        raise ToolError("bad_arguments", problem)
    return payout, None
