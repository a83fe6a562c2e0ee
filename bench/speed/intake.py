"""How many messages a second one web process stores, and how long each waits at a steady rate."""

import tempfile
from contextlib import nullcontext
from pathlib import Path
from uuid import uuid4

import httpx2

from bench.speed.load_generator import post_all
from bench.speed.output import print_target
from bench.speed.trial import compute_percentile
from tests.support.servers import Postgres, wait_until
from tests.support.stack import Stack

TEXT = "주문한 지 사흘이 지났는데 아직 안 왔어요. ORD-1001 언제 도착하나요?"


def _measure_server(name, stack, count):
    def post_messages(how_many, per_s=None):
        ids = [uuid4().hex for _ in range(how_many)]
        return list(post_all(stack.port, [(each, each, TEXT) for each in ids], per_s).values())

    stack.run_command("migrate")
    stack.spawn_command("web", "--port", stack.port)
    wait_until(lambda: stack.http.get("/healthz").is_success, ignoring=httpx2.TransportError)
    post_messages(200)
    sent, accepted = zip(*post_messages(count), strict=True)
    waits_ms = [1000 * (done - due) for due, done in post_messages(count // 2, 500)]
    assert stack.run_sql("SELECT count(*) FROM messages") == [(200 + count + count // 2,)]
    print_target(f"{name}, messages a second", count / (max(accepted) - min(sent)), at_least=1000)
    print_target(f"{name}, p99 at 500 a second, ms", compute_percentile(waits_ms, 99), at_most=50)


def measure_intake(scale):
    print("No worker is running, and the request limit is lifted.\n")
    for name, server in (("Embedded", nullcontext()), ("Postgres and Redis", Postgres(fsync=True))):
        env = {"DESKHAND_LIMITS__REQUESTS_PER_S": "100000"}
        with (
            tempfile.TemporaryDirectory() as directory,
            server as postgres,
            Stack(Path(directory), postgres, env) as stack,
        ):
            _measure_server(name, stack, round(10_000 * scale))
