"""How close a long queue comes to a shared request limit, and how often each ticket is woken.

python -m bench.rate_limit [--tickets 3000] [--limit 1000] [--embedded]
"""

import argparse
import tempfile
import time
from bisect import bisect_left
from concurrent.futures import ThreadPoolExecutor
from contextlib import nullcontext
from pathlib import Path

from tests.support.model_server import ModelServer
from tests.support.scripts import ModelTurn
from tests.support.servers import Postgres, wait_until
from tests.support.stack import Stack

MODEL_LATENCY_S = 1


def run_trial(tickets, limit, postgres):
    """When each call reached the model, and the number of steps that the workers took."""
    arrivals = []

    def script_turn(model_input):
        arrivals.append(time.monotonic())
        time.sleep(MODEL_LATENCY_S)
        return ModelTurn("How can I help?")

    env = {
        "DESKHAND_ROUTING__PIN": "sonnet",
        "DESKHAND_ROUTING__PREFETCH": "false",
        "DESKHAND_PROVIDERS__ANTHROPIC__REQUESTS_PER_MINUTE": str(limit),
    }
    with (
        tempfile.TemporaryDirectory() as directory,
        ModelServer(script_turn) as model,
        Stack(Path(directory), postgres, model.env("anthropic") | env) as stack,
    ):
        stack.start_roles().spawn_command("worker", "steps")
        with ThreadPoolExecutor(8) as pool:
            list(pool.map(lambda number: stack.send_message("Hello", f"customer-{number}"), range(tickets)))
        wait_until(lambda: len(arrivals) >= tickets, timeout=120 + 120 * tickets / limit)
        wait_until(lambda: not stack.run_sql("SELECT 1 FROM tickets WHERE status <> 'answered' LIMIT 1"))
        return sorted(arrivals), stack.log.count("step_taken")


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--tickets", type=int, default=3000)
    parser.add_argument("--limit", type=int, default=1000, help="requests a minute")
    parser.add_argument("--embedded", action="store_true", help="SQLite and the filesystem broker")
    options = parser.parse_args()
    with nullcontext() if options.embedded else Postgres() as postgres:
        arrivals, steps = run_trial(options.tickets, options.limit, postgres)
    per_minute = len(arrivals) / (arrivals[-1] - arrivals[0]) * 60
    busiest = max(bisect_left(arrivals, start + 60) - index for index, start in enumerate(arrivals))
    print(f"{len(arrivals)} calls from two step workers, under a limit of {options.limit} a minute")
    print(f"throughput: {per_minute:.0f} a minute, {per_minute / options.limit:.1%} of the limit")
    print(f"busiest 60 s: {busiest} calls")
    print(f"steps per call: {steps / len(arrivals):.2f}")


if __name__ == "__main__":
    main()
