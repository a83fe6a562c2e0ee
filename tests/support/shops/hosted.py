"""What the Shopify and Cafe24 simulators share: tokens, a leaky bucket, and faults on demand."""

import secrets
import threading
import time

from tests.support.http_server import DropConnection, HttpServer, Response
from tests.support.shops.fixtures import ITEMS, ShopFixture

CLIENT_ID, CLIENT_SECRET = "local-client", "local-secret"


class Bucket:
    def __init__(self, size, per_second):
        self.size, self.per_second, self.left, self.at = size, per_second, size, time.monotonic()

    def take(self, cost):
        now = time.monotonic()
        self.left, self.at = min(self.size, self.left + (now - self.at) * self.per_second), now
        if cost > self.left:
            return False
        self.left -= cost
        return True


class HostedSimulator(HttpServer, ShopFixture):
    """`faults` holds what befalls the next writes: "answer lost", "request lost", or a `Response`."""

    def __init__(self):
        super().__init__()
        self.lock = threading.RLock()
        self.tokens, self.grants = set(), 0
        self.people, self.orders, self.items = {}, {}, {}
        self.calls, self.writes, self.faults, self.throttled = 0, [], [], 0
        self.outage = None
        self.write_takes_s = 0
        for item in ITEMS:
            self.add_item(item)

    def new_token(self):
        self.grants += 1
        self.tokens.add(token := secrets.token_hex(8))
        return token

    def handle(self, request):
        if self.outage:
            return self.outage
        fault = None
        if self.is_write(request):
            time.sleep(self.write_takes_s)
            fault = self.faults.pop(0) if self.faults else None
        if isinstance(fault, Response):
            return fault
        if fault != "request lost":
            with self.lock:
                self.calls += 1
                response = self.serve(request)
        if fault:
            raise DropConnection
        return response

    def writes_to(self, purchase):
        return [kind for kind, order_id in self.writes if order_id == purchase.id]
