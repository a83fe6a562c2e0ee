"""Computes the quantities left to return on an order, and their refunds."""

from collections import Counter
from collections.abc import Iterable, Mapping
from dataclasses import replace
from fractions import Fraction

from agent.money import Money
from agent.shop import Order, OrderLine


def sum_quantities(quantities: Iterable[tuple[str, int]]) -> Counter[str]:
    totals = Counter[str]()
    for product_id, quantity in quantities:
        totals[product_id] += quantity
    return +totals


def get_ordered_quantities(order: Order) -> Counter[str]:
    return sum_quantities((line.product_id, line.quantity) for line in order.lines)


def get_returned_quantities(order: Order) -> Counter[str]:
    """Return the units already returned, exchanged or cancelled, by product id."""
    return sum_quantities(item for change in order.changes for item in change.quantities.items())


def get_remaining_quantities(order: Order) -> Counter[str]:
    return get_ordered_quantities(order) - get_returned_quantities(order)


def _get_line_value(line: OrderLine) -> int:
    return line.paid.minor if line.paid else line.quantity * line.unit_price.minor


def _compute_goods_payment(order: Order) -> int:
    paid_for_goods = max(0, order.total_paid.minor - order.shipping_fee.minor)
    if all(line.paid for line in order.lines):  # the rest is then tips or duties, which are not goods
        return min(paid_for_goods, sum(map(_get_line_value, order.lines)))
    return paid_for_goods


def allocate_payment(order: Order) -> list[OrderLine]:
    """Return the order's lines, each with its share of the payment for the goods as `paid`."""
    payment, whole = _compute_goods_payment(order), sum(map(_get_line_value, order.lines)) or 1
    lines, running_value, allocated = [], 0, 0
    for line in order.lines:
        running_value += _get_line_value(line)
        share = payment * running_value // whole - allocated
        allocated += share
        lines.append(replace(line, paid=Money(share, order.total_paid.currency)))
    return lines


def _compute_paid_share(order: Order, quantities: Mapping[str, int]) -> int:
    """Return the minor units that were paid for `quantities`, rounded down."""
    left, value = Counter(quantities), Fraction()
    for line in order.lines:  # one product can stand on several lines, at different prices
        if taken := min(line.quantity, left[line.product_id]):
            left[line.product_id] -= taken
            value += Fraction(_get_line_value(line) * taken, line.quantity)
    return _compute_goods_payment(order) * value // (sum(map(_get_line_value, order.lines)) or 1)


def compute_balance(order: Order) -> int:
    """Return the minor units paid, less refunds, coupons, and the units replaced or awaiting a refund."""
    paid = order.total_paid.minor if order.is_paid else 0
    made = sum(amount.minor for each in order.changes for amount in (each.refund, each.coupon) if amount)
    to_come = sum_quantities(
        item for each in order.changes if not each.refund for item in each.quantities.items()
    )
    return paid - made - _compute_paid_share(order, to_come)


def compute_unrefunded(order: Order) -> Money:
    """Return the most that can still be paid out on `order`."""
    return Money(max(0, compute_balance(order)), order.total_paid.currency)


def compute_refund(order: Order, quantities: Mapping[str, int], *, with_shipping: bool) -> Money:
    """Return the share of the payment for `quantities`, plus shipping if `with_shipping` and nothing is kept.

    The running total is rounded, not each part, so partial refunds add up exactly.
    """
    before = get_returned_quantities(order)
    refund = _compute_paid_share(order, before + Counter(quantities)) - _compute_paid_share(order, before)
    kept = get_remaining_quantities(order) - Counter(quantities)
    if with_shipping and not kept and not any(change.replacements for change in order.changes):
        refund += order.shipping_fee.minor
    return Money(min(refund, compute_unrefunded(order).minor), order.total_paid.currency)


def compute_price_difference(paid: int, old_value: int, new_value: int) -> int:
    """Return the minor units that the customer owes, or is owed if negative, at current prices.

    A variant at the same price is free, whatever the discount was. A cheaper one refunds the same fraction of
    `paid`, so a discount is never paid out.
    """
    if new_value >= old_value:
        return new_value - old_value
    return -(paid * (old_value - new_value) // old_value)


def compute_exchange_balance(
    order: Order, quantities: Mapping[str, int], old_value: int, new_value: int
) -> int:
    """Return the price difference for exchanging `quantities` of `order`."""
    paid = compute_refund(order, quantities, with_shipping=False).minor
    return compute_price_difference(paid, old_value, new_value)
