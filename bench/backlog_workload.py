"""The shop, the tickets and the scripted model of `bench.backlog`. Run alone, it serves that model."""

import csv
import os
import sys
import time
from pathlib import Path

from tests.support.batch_server import BatchServer
from tests.support.http_server import Response
from tests.support.scripts import ModelTurn, call_tool

CUSTOMERS = 2000
# Most of these need a model. Those about a warranty take two rounds: the model searches the products first.
TEXTS = [
    "Where is my order {order}?",
    "제 주문 {order} 배송 언제 오나요?",
    "The box of order {order} came a little dented and I am not sure what to make of it. Any advice?",
    "주문 {order} 선물하려고 샀는데 포장이 생각과 좀 달라서요. 어떻게 하면 좋을까요?",
    "I have been a customer for years and lately the packaging feels cheaper. I wanted you to know.",
    "지난번에 문의드린 건 관련해서 아직 마음이 편치 않네요. 한번 살펴봐 주시겠어요?",
    "My sister says her warranty was longer than mine, though we bought the same thing. How come?",
    "The colour of what came in order {order} looks different indoors than outdoors, is that usual?",
]
LIVE_TEXT = TEXTS[4]


def _write_csv(path, header, rows):
    with path.open("w", encoding="utf-8", newline="") as file:
        writer = csv.writer(file)
        writer.writerow(header.split())
        writer.writerows(rows)
    return path


def write_shop(directory: Path):
    directory.mkdir()
    numbers = range(CUSTOMERS)
    _write_csv(directory / "customers.csv", "customer_id name", ((f"C{n}", f"Customer {n}") for n in numbers))
    _write_csv(
        directory / "products.csv",
        "product_id name price currency stock",
        [("P1", "Desk Lamp", 39, "USD", 50)],
    )
    orders = ((f"ORD-{10_000 + n}", f"C{n}", "shipping", "P1", 1, 39, "USD") for n in numbers)
    _write_csv(
        directory / "orders.csv",
        "order_id customer_id status product_id quantity unit_price currency",
        orders,
    )
    (directory / "faq.md").write_text("# Warranty\n\nEvery product has a warranty against defects.\n")
    return directory


def write_tickets(path: Path, size: int):
    """Ids begin with the file's name, so that no file repeats another's tickets."""

    def build_row(number):
        customer = number // len(TEXTS) % CUSTOMERS
        text = TEXTS[number % len(TEXTS)].format(order=f"ORD-{10_000 + customer}")
        return f"{path.stem}-{number}", text, f"C{customer}"

    return _write_csv(path, "ticket_id text customer_id", map(build_row, range(size)))


class Provider(BatchServer):
    """Keeps no requests, takes `latency_s` over a live call, and tells what it has billed."""

    def __init__(self, latency_s):
        super().__init__(caches=True)
        self.latency_s = latency_s

    def think(self, model_input):
        said = str(model_input.user_texts)
        if "warranty" in said and not model_input.get_result("search_products"):
            return call_tool("search_products", query="lamp")
        return ModelTurn("Here is what I found." if said.isascii() else "확인해 드렸습니다.")

    def handle(self, request):
        if request.path == "/billed":
            billed = {
                "batches": len(self.batches),
                "batched": self.billed_in_batches,
                "live": self.live_calls,
            }
            return Response(billed | {"rejected": len(self.rejections)})
        if request.path == "/v1/messages":
            time.sleep(self.latency_s)
        return super().handle(request)


if __name__ == "__main__":
    os.nice(int(sys.argv[2]))
    with Provider(float(sys.argv[1])) as provider:
        print(provider.url, flush=True)
        sys.stdin.read()  # until the benchmark ends
