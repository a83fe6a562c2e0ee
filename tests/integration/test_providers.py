"""Deadlines, the breaker, rate limits and caps, with two real step workers on Postgres and Redis."""

import threading
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from socketserver import BaseRequestHandler, ThreadingTCPServer

import pytest

from tests.support.model_harness import list_models_called
from tests.support.model_server import ModelServer
from tests.support.scripts import ModelTurn
from tests.support.servers import wait_until

CAP_USD, PER_MINUTE = 0.06, 600
CONFIG = f"""
[routing]
pin = "deepseek"
prefetch = false
[limits]
model_timeout_s = 3
[providers.deepseek]
breaker_failures = 1
breaker_pause_s = 600
[providers.anthropic]
requests_per_minute = {PER_MINUTE}
[costs]
daily_cap_usd = {CAP_USD}
"""


class Trickle(BaseRequestHandler):
    """DeepSeek under load: a 200, then blank lines for as long as the caller listens."""

    def handle(self):
        with suppress(OSError):
            self.request.sendall(b"HTTP/1.1 200 OK\r\ntransfer-encoding: chunked\r\n\r\n")
            while True:
                self.request.sendall(b"1\r\n\n\r\n")
                time.sleep(0.1)


@pytest.fixture(scope="module")
def model():
    with ModelServer() as server:
        yield server


@pytest.fixture(scope="module")
def stack(new_stack, model):
    with ThreadingTCPServer(("127.0.0.1", 0), Trickle) as slow:
        threading.Thread(target=slow.serve_forever, args=(0.05,), daemon=True).start()
        env = model.env() | {"DEEPSEEK_BASE_URL": f"http://127.0.0.1:{slow.server_address[1]}"}
        with new_stack("production", env, CONFIG, sample=False) as stack:
            stack.start_roles().spawn_command("worker", "steps")
            wait_until(lambda: len(stack.run_sql("SELECT 1 FROM workers WHERE role = 'steps'")) == 2)
            yield stack
        slow.shutdown()


def ask_together(stack, text, count):
    with ThreadPoolExecutor(8) as pool:
        tickets = list(pool.map(lambda number: stack.send_message(text, f"customer-{number}"), range(count)))
    return [stack.wait_for_ticket(ticket) for ticket in tickets]


def test_slow_streaming_call_times_out_and_opens_the_breaker(stack):
    assert list_models_called(stack.run_ticket("Hello"))[0] == ("deepseek", "deadline")
    time.sleep(1)  # how long a worker trusts what it last read
    tickets = ask_together(stack, "Hello", 6)
    assert {tier for ticket in tickets for tier, _ in list_models_called(ticket)} == {"haiku"}
    assert {ticket["status"] for ticket in tickets} == {"answered"}


def test_workers_share_one_rate_limit(stack, model):
    started, arrivals = time.monotonic(), []
    model.add_script("paced", lambda model_input: arrivals.append(time.monotonic()) or "Hello.")
    tickets = ask_together(stack, "I am paced", 45)
    assert {ticket["status"] for ticket in tickets} == {"answered"}
    # A slow machine can only make a call later than this.
    assert all(count <= 1 + (at - started + 2) * PER_MINUTE / 60 for count, at in enumerate(arrivals, 1))


def test_calls_in_flight_together_cannot_pass_the_daily_cap(stack, model):
    def use_it_all(model_input):
        time.sleep(0.5)
        return ModelTurn("Hello.", output_tokens=model_input.body["max_tokens"])

    model.add_script("costly", use_it_all)
    tickets = ask_together(stack, "I am costly", 50)
    assert {ticket["hand_off_reason"] for ticket in tickets} == {None, "daily_cap"}
    ((spent,),) = stack.run_sql("SELECT sum(cost_nano_usd) FROM model_calls")
    assert 0.9 * CAP_USD < float(spent) / 1e9 <= CAP_USD
    assert stack.run_sql("SELECT 1 FROM budget_reservations") == []
