"""Computes which products are bought together."""

from array import array
from collections.abc import Iterable, Iterator
from datetime import datetime

import numpy as np
from scipy import sparse

MAX_CO_PURCHASES = 40
HALF_LIFE_DAYS = 60
# An old order still counts for a little, so that a slow seller keeps its companions.
_OLDEST_WEIGHT = 0.02
# 0 ranks by the share of this product's orders that hold the other; 0.5 discounts best sellers as cosine does.
_POPULARITY_DISCOUNT = 0.1
# Orders' worth of doubt, so that one shared order does not make a perfect pair.
_SMOOTHING = 1.0
_BASKET_DISCOUNT = 0.5
_BLOCK = 200


def compute_co_purchases(
    lines: Iterable[tuple[str, datetime | None, str]],
) -> Iterator[tuple[str, dict[str, float]]]:
    """Yield each product's co-purchases, scored from 0 to 1.

    `lines` has order id, date and product, newest first.
    """
    numbers: dict[str, int] = {}
    items, starts, ages = array("i"), array("i"), array("f")
    newest = previous = None
    for order_id, ordered_at, product_id in lines:
        if order_id != previous:
            previous, newest = order_id, newest or ordered_at
            starts.append(len(items))
            ages.append((newest - ordered_at).days if newest and ordered_at else 0)
        items.append(numbers.setdefault(product_id, len(numbers)))
    if not items:
        return
    starts.append(len(items))
    baskets = sparse.csr_array((np.ones(len(items), np.float32), items, starts))
    baskets.sum_duplicates()
    baskets.data[:] = 1
    # A wholesaler's order of 300 things says little about any two of them.
    weights = (0.5 ** (np.array(ages) / HALF_LIFE_DAYS) + _OLDEST_WEIGHT) / np.diff(
        baskets.indptr
    ) ** _BASKET_DISCOUNT
    by_product = (baskets.T * weights).tocsr()
    sold = by_product.sum(axis=1) + _SMOOTHING
    names = list(numbers)
    for first in range(0, len(names), _BLOCK):
        shared = by_product[first : first + _BLOCK] @ baskets
        for offset in range(shared.shape[0]):
            product_index, span = first + offset, slice(*shared.indptr[offset : offset + 2])
            others = shared.indices[span]
            scores = (
                shared.data[span]
                / sold[product_index]
                * (sold[product_index] / sold[others]) ** _POPULARITY_DISCOUNT
            )
            best = [
                index
                for index in np.argsort(-scores)[: MAX_CO_PURCHASES + 1].tolist()
                if others[index] != product_index
            ]
            if best:
                yield (
                    names[product_index],
                    {names[others[index]]: round(float(scores[index]), 4) for index in best},
                )
