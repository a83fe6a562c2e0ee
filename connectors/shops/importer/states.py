"""The states that a file can give an order or a product, and their usual names."""

from collections.abc import Mapping

from agent.shop import OrderStatus
from config.errors import InputError
from connectors.files.columns import normalise_heading

# In order of progress. A state that is not itself an `OrderStatus` is also stored as the `status_detail`.
ORDER_STATES: dict[str, OrderStatus] = {
    "unpaid": "pending",
    "pending": "pending",
    "confirmed": "confirmed",
    "partly_shipped": "shipping",
    "shipping": "shipping",
    "shipped": "shipping",
    "delivered": "delivered",
    "returned": "shipping",
    "refunded": "cancelled",
    "cancelled": "cancelled",
}
RANKS = {state: rank for rank, state in enumerate(ORDER_STATES)}


def _index_names(names: Mapping[str, str]) -> dict[str, str]:
    return {
        name: state for state, each in names.items() for name in (normalise_heading(state), *each.split())
    }


ORDER_NAMES = _index_names(
    {
        "unpaid": "awaitingpayment pendingpayment 입금전 입금대기 결제대기",
        "pending": "",
        "confirmed": "paid processing preparing 결제완료 입금완료 주문확인 상품준비중 배송준비중 배송대기 발송대기",
        "partly_shipped": "partiallyshipped 부분배송",
        "shipping": "intransit 배송중",
        "shipped": "dispatched fulfilled 발송완료 출고완료",
        "delivered": "배송완료 구매확정",
        "returned": "반품 반품완료 교환 교환완료",
        "refunded": "환불완료",
        "cancelled": "canceled 취소 주문취소 취소완료",
    }
)
PRODUCT_NAMES = _index_names(
    {
        "listed": "true t yes y 1 active publish published enabled available instock lowstock "
        "판매중 판매함 진열함 전시중",
        "sold_out": "outofstock 품절",
        "unlisted": "false f no n 0 2 draft archived inactive disabled hidden private pending discontinued "
        "판매안함 진열안함 판매중지 판매종료 판매대기 판매금지 승인대기 전시중지 전시대기",
    }
) | {"1.0": "listed", "0.0": "unlisted"}
PAYMENT_NAMES = _index_names(
    {
        "paid": "completed complete success captured 결제완료 입금완료",
        "unpaid": "pending failed awaitingpayment 입금전 입금대기 결제대기 미입금 미결제",
        "uncaptured": "authorized authorised voided expired",
        "partially_paid": "",
        "partially_refunded": "부분환불",
        "refunded": "환불완료",
    }
)


def parse_status_options(statuses: Mapping[str, str], names: Mapping[str, str]) -> dict[str, str]:
    """Return those `--status` mappings whose state is one of `names`, keyed by normalised value."""
    known = dict.fromkeys((*ORDER_STATES, *PRODUCT_NAMES.values(), *PAYMENT_NAMES.values()))
    if unknown := [state for state in statuses.values() if state not in known]:
        raise InputError(f"--status: {unknown[0]!r} is none of {', '.join(known)}.")
    return {normalise_heading(value): state for value, state in statuses.items() if state in names.values()}


def parse_state(names: Mapping[str, str], text: str) -> str:
    key = "0" if text.startswith(("-1", "−1")) else normalise_heading(text)  # WooCommerce's draft is -1
    if state := names.get(text) or names.get(key):
        return state
    states = ", ".join(dict.fromkeys(names.values()))
    raise ValueError(f"is none of {states}; map it with --status '{text[:60]}=STATE'")
