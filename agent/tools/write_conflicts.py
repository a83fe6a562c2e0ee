"""Checks a write against the other writes on its order."""

from collections.abc import Sequence

from agent import refunds
from agent.errors import ToolError
from agent.money import Money
from agent.policy import MAY_REPEAT, create_staff_error
from agent.shop import Change, Order
from agent.tools.payouts import COMPENSATED, COMPENSATION_KINDS
from agent.tools.writes import WRITES_BY_KIND


def check_payout_bound(change: Change, order: Order, custom_payouts: int) -> None:
    """Refuse a refund above what is left of the payment, after `custom_payouts` minor units."""
    left = Money(max(0, refunds.compute_unrefunded(order).minor - custom_payouts), order.total_paid.currency)
    if change.refund and change.refund.minor > left.minor:
        problem = f"{change.refund} is more than the {left} that is left to refund on this order."
        if change.kind in WRITES_BY_KIND:
            raise create_staff_error(problem)
        raise ToolError("over_order_total", problem, order_id=order.id)


def get_double_payout_reason(change: Change, earlier_on_order: Sequence[Change]) -> str | None:
    """Return an approval reason if a second payout on the order involves a custom tool or compensation.

    Neither declares which items it pays for.
    """
    unpaid_kinds = {kind for kind, tool in WRITES_BY_KIND.items() if not tool.moves_money}
    earlier_kinds = {earlier.kind for earlier in earlier_on_order} - unpaid_kinds
    if change.kind in unpaid_kinds or not earlier_kinds:
        return None
    kinds = {change.kind, *earlier_kinds}
    if kinds - WRITES_BY_KIND.keys():
        return MAY_REPEAT
    return COMPENSATED if kinds & COMPENSATION_KINDS else None


def supersedes_change(change: Change, waiting: Change) -> bool:
    """Return whether `change` corrects the `waiting` change on the same order, because both cannot be made."""
    tool = WRITES_BY_KIND.get(change.kind)
    return bool(tool and tool.supersedes and tool.supersedes(change, waiting))
