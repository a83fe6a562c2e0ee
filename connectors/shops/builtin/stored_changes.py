"""Applies Deskhand's stored changes to an imported order, and detects imports that contradict them."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import replace
from functools import reduce

from agent.money import Money
from agent.refunds import get_ordered_quantities, get_returned_quantities, sum_quantities
from agent.shop import Change, Order, OrderLine, PastChange
from agent.tools.writes import WRITES

_PAYING_KINDS = tuple(tool.kind for tool in WRITES if tool.moves_money)
_IMPORT_CONFLICT = "An import changed the order's lines or total after an earlier action."
_UNCOLLECTED = "No import shows that the amount due for an earlier item change was paid."


def apply_stored_changes(imported: Order, changes: Sequence[Change]) -> Order:
    """Return `imported` with `changes`, which are in chronological order."""
    if not changes:
        return imported
    item_changes = [change for change in changes if change.kind == "item_change"]
    order = reduce(_apply_change, changes, _apply_item_changes(imported, item_changes))
    if _has_changed_since_payout(order, changes):
        return _block_payouts(order, _IMPORT_CONFLICT)
    return order


def _block_payouts(order: Order, reason: str) -> Order:
    return replace(order, staff_only={**dict.fromkeys(_PAYING_KINDS, reason), **order.staff_only})


def _get_minor_units(amount: Money | None) -> int:
    return amount.minor if amount else 0


def _count_units(lines: Sequence[OrderLine]) -> Counter[str]:
    return sum_quantities((line.product_id, line.quantity) for line in lines)


def _apply_item_changes(imported: Order, changes: Sequence[Change]) -> Order:
    """Return the order with its latest lines, and with everything collected so far as `total_paid`.

    An import may show the order before or after any of `changes`. Any other state blocks payouts.
    """
    if not changes:
        return imported
    original_total = changes[0].order_total
    assert original_total
    net_total = original_total.minor
    states = [(_count_units(changes[0].lines_before), original_total)]
    for change in changes:
        net_total += _get_minor_units(change.amount_due) - _get_minor_units(change.refund)
        states.append((_count_units(change.lines_after), Money(net_total, original_total.currency)))
    imported_state = (get_ordered_quantities(imported), imported.total_paid)
    # An order can return to an earlier state. The earliest match assumes that the least was collected.
    imported_count = min(
        (index for index, state in enumerate(states) if state == imported_state), default=None
    )
    if imported_count is None:
        return _block_payouts(imported, _IMPORT_CONFLICT)
    collected = sum(_get_minor_units(change.amount_due) for change in changes[:imported_count])
    total_paid = Money(original_total.minor + collected, original_total.currency)
    order = replace(imported, lines=changes[-1].lines_after, total_paid=total_paid)
    if any(change.amount_due for change in changes[imported_count:]):
        return _block_payouts(order, _UNCOLLECTED)
    return order


def _apply_change(order: Order, change: Change) -> Order:
    if change.kind == "address_change":
        return replace(order, shipping_address=change.subject["to"])
    if change.kind == "delivery_details":
        return replace(order, delivery_details={**order.delivery_details, **change.subject["to"]})
    past = PastChange(
        change.kind,
        change.subject.get("items", {}),
        change.refund,
        change.refund_date,
        change.subject.get("replacements", {}),
        change.amount_due,
        change.coupon,
        change.subject.get("removed", {}),
        change.subject.get("added", {}),
    )
    if change.kind == "cancellation":
        order = replace(order, status="cancelled", status_detail=None, balance_due=None)
    return replace(order, changes=(*order.changes, past))


def _has_changed_since_payout(order: Order, changes: Sequence[Change]) -> bool:
    """Return whether `order` differs from the one that earlier payouts were computed on."""
    payouts = (change for change in changes if {"items", "amount"} & change.subject.keys())
    if any(change.order_total != order.total_paid for change in payouts):
        return True
    returns = [change for change in changes if "items" in change.subject]
    return bool(returns) and (
        get_ordered_quantities(order) != get_returned_quantities(order) + Counter(returns[-1].units_left)
    )
