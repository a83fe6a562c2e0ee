"""Time and memory of `shop import` at two sizes: `python -m bench.shop_import [--lines 1000000]`."""

import argparse
import os
import random
import sys
import time
from collections.abc import Iterator
from contextlib import ExitStack
from datetime import datetime, timedelta
from pathlib import Path

from bench.shop_data import open_temporary_shop, write_csv
from tests.support.servers import Postgres
from tests.support.stack import DESKHAND, clean_environment

HEADER = "order_id,customer_id,status,ordered_at,shipping_address,product_id,quantity,unit_price"


def generate_lines(count: int) -> Iterator[tuple[object, ...]]:
    chance = random.Random(0)
    for number in range(count):
        order, product = number // 3, chance.randrange(5_000)
        placed = datetime(2026, 1, 1) + timedelta(seconds=61 * order)
        head = (
            f"ORD-{order}",
            f"C{order % 50_000}",
            "delivered",
            placed,
            f"서울특별시 마포구 예시로 {order % 999}",
        )
        yield *head, f"P{product}", chance.randint(1, 3), f"{product % 90 + 1},000원"


def measure_import(file: Path, environment: dict[str, str]) -> tuple[float, float]:
    """Seconds, and peak megabytes."""
    started = time.perf_counter()
    child = os.posix_spawn(sys.executable, [*DESKHAND, "shop", "import", str(file)], environment)
    _, status, usage = os.wait4(child, 0)
    if status:
        sys.exit("The import failed.")
    return time.perf_counter() - started, usage.ru_maxrss / (2**20 if sys.platform == "darwin" else 2**10)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--lines", type=int, default=1_000_000)
    parser.add_argument("--postgres", action="store_true", help="on a private server, in place of SQLite")
    options = parser.parse_args()
    results = []
    with open_temporary_shop() as directory, ExitStack() as servers:
        postgres = servers.enter_context(Postgres()) if options.postgres else None
        for count in (options.lines // 10, options.lines):
            environment = clean_environment() | {"DESKHAND_HOME": str(directory / str(count))}
            if postgres:
                environment["DESKHAND_DATABASE_URL"] = postgres.new_database()
            results.append(
                measure_import(
                    write_csv(directory / "orders.csv", HEADER, generate_lines(count)), environment
                )
            )
            print("{:,} lines: {:.1f} s, {:.0f} MB".format(count, *results[-1]), flush=True)
    (small_s, small_mb), (large_s, large_mb) = results
    print(f"Ten times the lines: {large_s / small_s:.1f}x the time, {large_mb / small_mb:.2f}x the memory")


if __name__ == "__main__":
    main()
