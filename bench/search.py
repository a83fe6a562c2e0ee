"""Product search on Abt-Buy: `python -m bench.search DATA [--products 100000]`."""

import argparse
import csv
import random
import re
import statistics
import string
import time
from collections.abc import Iterator
from pathlib import Path

from bench.shop_data import import_files, open_temporary_shop, search_product_ids, write_csv

Rows = list[dict[str, str]]


def read_rows(path: Path) -> Rows:
    with path.open(encoding="utf-8", newline="") as file:
        return list(csv.DictReader(file))


def generate_lookalikes(products: Rows, count: int) -> Iterator[tuple[str, str, str]]:
    """Real listings with other model numbers, so that common words are as common as in a real catalogue."""
    chance = random.Random(0)

    def scramble_word(match: re.Match[str]) -> str:
        kinds = (string.digits if each.isdigit() else string.ascii_uppercase for each in match[0])
        return "".join(map(chance.choice, kinds))

    for number in range(count):
        product = chance.choice(products)
        name = re.sub(r"\b(?=\w*\d)\w{3,}|\w+$", scramble_word, product["name"])
        yield f"copy-{number}", name, product["description"].replace(product["name"], name)


def print_report(label: str, queries: Rows) -> None:
    first, top_five, times_ms = 0, 0, []
    for query in queries:
        started = time.perf_counter()
        found = search_product_ids("search_products", {"query": query["query"]})
        times_ms.append((time.perf_counter() - started) * 1000)
        relevant = set(re.findall(r"\d+", query["relevant_ids"]))
        first += not relevant.isdisjoint(found[:1])
        top_five += not relevant.isdisjoint(found)
    print(
        f"{label}: {len(queries)} queries, first {first / len(queries):.3f}, top five {top_five / len(queries):.3f}, "
        f"p50 {statistics.median(times_ms):.1f} ms, p95 {statistics.quantiles(times_ms, n=20)[-1]:.1f} ms"
    )


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path, help="the directory that holds abt-buy/")
    parser.add_argument("--products", type=int, default=100_000, help="size of the padded catalogue")
    options = parser.parse_args()
    source = options.data.resolve() / "abt-buy"
    products, queries = read_rows(source / "products.csv"), read_rows(source / "queries_dev.csv")
    with open_temporary_shop() as directory:
        import_files(source / "products.csv")
        print_report(f"{len(products):,} products", queries)
        print_report("  the half that was not used to set the ranking", queries[1::2])
        if (extra := options.products - len(products)) > 0:
            padding = write_csv(
                directory / "products.csv",
                "product_id,name,description",
                generate_lookalikes(products, extra),
            )
            started = time.perf_counter()
            import_files(padding)
            print(f"Import and indexing: {time.perf_counter() - started:.0f} s")
            print_report(f"{options.products:,} products", queries)


if __name__ == "__main__":
    main()
