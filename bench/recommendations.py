"""Recommendations on Online Retail: `python -m bench.recommendations DATA`.

Orders before the split are imported. In each later order of two or more known products, one product is drawn,
and precision is the share of its five recommendations that the order holds.
"""

import argparse
import csv
import gzip
import random
import statistics
from collections import Counter, defaultdict
from collections.abc import Callable
from functools import cache
from pathlib import Path

from bench.shop_data import import_files, open_temporary_shop, search_product_ids, write_csv

Rows = list[dict[str, str]]
DRAWS = 5


def read_sales(path: Path) -> Rows:
    """Without cancellations, write-offs, and postage and fees, whose codes start with a letter."""
    with gzip.open(path, "rt", encoding="utf-8", newline="") as file:
        return [
            row
            for row in csv.DictReader(file)
            if row["InvoiceNo"].isdigit()
            and row["StockCode"][0].isdigit()
            and int(row["Quantity"]) > 0
            and float(row["UnitPrice"]) >= 0.01
        ]


def group_baskets(rows: Rows) -> list[set[str]]:
    baskets = defaultdict(set)
    for row in rows:
        baskets[row["InvoiceNo"]].add(row["StockCode"])
    return list(baskets.values())


def import_history(rows: Rows, directory: Path) -> None:
    """The data has no stock or status, so every product is in stock and every order delivered."""
    latest = {row["StockCode"]: row for row in rows}
    placed = {row["InvoiceNo"]: row["InvoiceDate"] for row in rows}
    products = ((code, row["Description"] or code, row["UnitPrice"], 100) for code, row in latest.items())
    lines = (
        [row[name] for name in ("InvoiceNo", "StockCode", "Quantity", "UnitPrice")]
        + [row["CustomerID"] or "guest", "delivered", placed[row["InvoiceNo"]]]
        for row in rows
    )
    import_files(
        write_csv(directory / "products.csv", "product_id,name,price,stock", products),
        write_csv(
            directory / "orders.csv",
            "order_id,product_id,quantity,unit_price,customer_id,status,ordered_at",
            lines,
        ),
    )


def build_baselines(history: list[set[str]]) -> dict[str, Callable[[str], list[str]]]:
    holding = defaultdict(list)
    for basket in history:
        for product in basket:
            holding[product].append(basket)
    best = sorted(holding, key=lambda product: (-len(holding[product]), product))[:6]

    def rank_by_cosine(product: str) -> list[str]:
        shared: Counter[str] = Counter()
        for basket in holding[product]:
            shared.update(basket)
        del shared[product]
        return sorted(shared, key=lambda other: (-shared[other] / len(holding[other]) ** 0.5, other))[:5]

    return {
        "best sellers": lambda product: [other for other in best if other != product][:5],
        "co-purchase cosine": rank_by_cosine,
    }


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path, help="the directory that holds online-retail/")
    parser.add_argument("--split", default="2011-09-01", help="the first day that is tested")
    parser.add_argument("--until", default="2011-10-01", help="the day after the last")
    options = parser.parse_args()
    rows = read_sales(options.data / "online-retail" / "transactions.csv.gz")
    earlier = [row for row in rows if row["InvoiceDate"] < options.split]
    known = {row["StockCode"] for row in earlier}
    later = group_baskets([row for row in rows if options.split <= row["InvoiceDate"] < options.until])
    later = [basket & known for basket in later if len(basket & known) > 1]
    chance = random.Random(0)
    trials = [(chance.choice(sorted(basket)), basket) for basket in later for _ in range(DRAWS)]
    methods = build_baselines(group_baskets(earlier))
    methods["Deskhand"] = lambda product: search_product_ids(
        "recommend_similar_products", {"product_id": product}
    )
    print(f"{len(earlier):,} lines imported; {len(later):,} later orders, {DRAWS} draws from each")
    with open_temporary_shop() as directory:
        import_history(earlier, directory)
        for name, method in methods.items():
            recommend = cache(method)
            hits = (len(basket.intersection(recommend(product))) for product, basket in trials)
            print(f"{name}: precision at five {statistics.fmean(hits) / 5:.3f}")


if __name__ == "__main__":
    main()
