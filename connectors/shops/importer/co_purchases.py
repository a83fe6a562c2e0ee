"""Refreshes the table of products that are bought together."""

import json
from collections.abc import Iterator
from datetime import datetime

from sqlalchemy import delete, func, insert, select, true

from connectors.search.co_purchases import compute_co_purchases
from connectors.shops.importer import staging
from connectors.shops.importer.staging import Stage
from models.tables import catalogue
from models.tables.shop import order_lines, orders

RECENT_LINES = 300_000
_PAGE = 10_000


def _iter_recent_lines(stage: Stage) -> Iterator[tuple[str, datetime | None, str]]:
    newest_first = (orders.c.ordered_at.desc().nulls_last(), orders.c.order_id)
    products = catalogue.products
    family = func.coalesce(products.c.parent_id, order_lines.c.product_id)
    latest = (
        select(orders.c.order_id, orders.c.ordered_at, family.label("family"))
        .join(order_lines, order_lines.c.order_id == orders.c.order_id)
        .outerjoin(products, products.c.product_id == order_lines.c.product_id)
        .where(orders.c.status != "cancelled")
        .order_by(*newest_first)
        .limit(RECENT_LINES)
        .subquery()
    )
    row_number = func.row_number().over(order_by=(latest.c.ordered_at.desc().nulls_last(), latest.c.order_id))
    recent = staging.recent
    stage.tx.execute(insert(recent).from_select(recent.columns.keys(), select(row_number, *latest.c)))
    page = select(*recent.c["order_id", "ordered_at", "family"]).order_by(recent.c.place)
    for first in range(1, RECENT_LINES, _PAGE):
        for row in stage.tx.execute(page.where(recent.c.place.between(first, first + _PAGE - 1))).all():
            yield row.order_id, row.ordered_at, row.family


def refresh_co_purchases(stage: Stage) -> None:
    for family, scores in compute_co_purchases(_iter_recent_lines(stage)):
        stage.add_row(
            staging.co_purchases, {"family": family, "scores": json.dumps(scores, ensure_ascii=False)}
        )
    stage.flush_rows()
    with stage.begin() as tx:
        tx.execute(delete(catalogue.companions))
        rows = select(staging.co_purchases).where(true())
        tx.execute(
            tx.build_upsert(catalogue.companions)
            .from_select(["family", "scores"], rows)
            .on_conflict_do_nothing()
        )
