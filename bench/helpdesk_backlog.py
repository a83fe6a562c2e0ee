"""Pulls and answers a backlog from each simulated helpdesk, under its vendor's rate limits.

python -m bench.helpdesk_backlog [--tickets 1000] [--plan largest|smallest] [--embedded]
"""

import argparse
import statistics
import sys
import tempfile
import time
from collections import Counter
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack
from pathlib import Path

from tests.support.helpdesks import ChannelTalk, Chatwoot, Zendesk
from tests.support.servers import Postgres
from tests.support.stack import Stack

# Requests a minute; for Zendesk, also ticket updates.
PLANS = {
    "smallest": {Zendesk: (200, 100), Chatwoot: (3000,), ChannelTalk: (600,)},
    "largest": {Zendesk: (2500, 300), Chatwoot: (3000,), ChannelTalk: (3000,)},
}
WEBHOOKS = 100


def add_customers(stack, count):
    """One for each ticket, with one order."""
    shop = stack.directory / "shop"
    shop.mkdir()
    files = {
        "products": ["product_id,name,price,currency", "P1,Mug,9000,KRW"],
        "customers": ["customer_id,email", *(f"C{n},customer{n}@example.com" for n in range(count))],
        "orders": [
            "order_id,customer_id,status,product_id,quantity,unit_price,currency",
            *(f"ORD-{10_000 + n},C{n},confirmed,P1,1,9000,KRW" for n in range(count)),
        ],
    }
    for name, lines in files.items():
        (shop / f"{name}.csv").write_text("\n".join(lines))
    stack.run_command("shop", "import", shop)


def measure_backlog(stack, helpdesk, tickets):
    talks = [
        helpdesk.open_thread(
            f"Where is my order ORD-{10_000 + n}?",
            86_400,
            customer_id=f"C{n}",
            email=f"customer{n}@example.com",
        )
        for n in range(tickets)
    ]
    began = time.monotonic()
    stack.run_command("backlog", "run", "--from", helpdesk.name, "--now", "--out", f"{helpdesk.name}.csv")
    seconds, replies = time.monotonic() - began, Counter(len(talk.replies) for talk in talks)
    updates = (
        f", {helpdesk.busiest_minute['updates']} of {helpdesk.updates_per_minute} updates"
        if helpdesk.name == "zendesk"
        else ""
    )
    print(
        f"{helpdesk.name}: {replies[1]} of {tickets} tickets have exactly one reply, in {seconds:.0f} s;"
        f" {len(helpdesk.requests) / tickets:.1f} requests a ticket; {helpdesk.throttled} over the limit;"
        f" busiest minute {helpdesk.busiest_minute['requests']} of {helpdesk.per_minute} requests{updates}"
    )
    return replies[1] == tickets and not helpdesk.throttled


def measure_webhook_ms(stack, helpdesk):
    talk, times = helpdesk.open_thread("Hello"), []
    for _ in range(WEBHOOKS):
        times.append(
            helpdesk.send_notification(stack.http, talk).raise_for_status().elapsed.total_seconds() * 1000
        )
    return statistics.median(times)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--tickets", type=int, default=1000)
    parser.add_argument("--plan", choices=PLANS, default="largest")
    parser.add_argument("--embedded", action="store_true", help="SQLite and the filesystem broker")
    options = parser.parse_args()
    with ExitStack() as running:
        desks = [running.enter_context(make(*limits)) for make, limits in PLANS[options.plan].items()]
        env = {name: value for helpdesk in desks for name, value in helpdesk.env(mode="auto").items()}
        postgres = None if options.embedded else running.enter_context(Postgres())
        directory = Path(running.enter_context(tempfile.TemporaryDirectory()))
        stack = running.enter_context(Stack(directory, postgres, env))
        add_customers(stack, options.tickets)
        stack.start_roles()
        with ThreadPoolExecutor(len(desks)) as pool:
            passed = all(
                list(pool.map(lambda helpdesk: measure_backlog(stack, helpdesk, options.tickets), desks))
            )
        for helpdesk in desks:
            print(
                f"{helpdesk.name}: a webhook is answered in {measure_webhook_ms(stack, helpdesk):.1f} ms (median)"
            )
    sys.exit(not passed)


if __name__ == "__main__":
    main()
