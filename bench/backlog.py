"""Measures a backlog run against a local scripted model.

    python -m bench.backlog --tickets 50000 [--parts batches cost import embedded]

batches   the tickets on Redis and Postgres, with a kill half-way, beside a stream of live tickets
cost      400 tickets through batches, against the same with --now
import    time and peak memory of loading the tickets, and ten times as many
embedded  a tenth of the tickets with one command, on SQLite and the filesystem broker
"""

import argparse
import csv
import os
import random
import statistics
import subprocess
import sys
import tempfile
import threading
import time
from collections import Counter
from contextlib import contextmanager, suppress
from pathlib import Path

import httpx2

from bench.backlog_workload import CUSTOMERS, LIVE_TEXT, write_shop, write_tickets
from tests.support.model_server import KEY
from tests.support.servers import Postgres, wait_until
from tests.support.stack import ROOT, Stack, clean_environment

COST_TICKETS = 400
LIVE_PER_S = 3
BACKLOG_WORKERS = 2
UNFINISHED = """
SELECT source, queue, open_calls, attempts, ready_at FROM tickets WHERE status IN ('queued', 'working')
"""
LATENCIES = """
SELECT extract(epoch FROM t.created_at), extract(epoch FROM e.created_at - t.created_at)
FROM tickets t JOIN events e ON e.ticket_id = t.id AND e.kind = 'reply_ready' WHERE t.source = 'api'
"""


@contextmanager
def start_provider(options, nice=0):
    """In a process of its own, as the environment that points at it."""
    command = [sys.executable, "-m", "bench.backlog_workload", str(options.model_s), str(nice)]
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE}
    with subprocess.Popen(command, cwd=ROOT, env=clean_environment(), text=True, **pipes) as process:
        yield {"ANTHROPIC_API_KEY": KEY, "ANTHROPIC_BASE_URL": process.stdout.readline().strip()}


@contextmanager
def start_installation(options, postgres, env):
    env = env | {"DESKHAND_BACKLOG__NICE": str(options.nice)}
    with tempfile.TemporaryDirectory() as directory, Stack(Path(directory), postgres, env) as stack:
        stack.run_command("shop", "import", write_shop(stack.directory / "shop"))
        yield stack


def run_command(stack, name, size, *more):
    return (
        "backlog",
        "run",
        write_tickets(stack.directory / f"{name}.csv", size),
        "--out",
        f"{name}-out.csv",
        *more,
    )


def read_results(stack, name):
    with (stack.directory / f"{name}-out.csv").open(encoding="utf-8-sig", newline="") as file:
        return list(csv.DictReader(file))


def count_outcomes(rows):
    return f"{dict(Counter(row['status'] for row in rows))}, by tier {dict(Counter(row['tier'] for row in rows))}"


@contextmanager
def send_live_tickets(stack):
    stop, chance = threading.Event(), random.Random(0)

    def send():
        while not stop.wait(chance.expovariate(LIVE_PER_S)):
            stack.send_message(LIVE_TEXT, f"C{chance.randrange(CUSTOMERS)}")

    (thread := threading.Thread(target=send)).start()
    try:
        yield
    finally:
        stop.set()
        thread.join()


def compute_p95(latencies, start, end):
    chosen = [float(latency) for at, latency in latencies if start <= at < end]
    return statistics.quantiles(chosen, n=20)[-1], len(chosen)


def measure_batches(options, postgres):
    # The backlog has its own copy of the provider, at low priority: a real one is on other machines.
    with (
        start_provider(options) as near,
        start_provider(options, options.nice) as far,
        start_installation(options, postgres, near) as stack,
    ):

        def start():
            workers = [stack.spawn_command("worker", "backlog", env=far) for _ in range(BACKLOG_WORKERS)]
            names = {f"backlog-{worker.pid}" for worker in workers}
            wait_until(
                lambda: (
                    names <= {row.name.partition("@")[0] for row in stack.run_sql("SELECT name FROM workers")}
                ),
                300,
            )
            return [*workers, stack.spawn_command(*command, env=far)]

        command = run_command(stack, "night", options.tickets, "--deadline", "8h")
        stack.start_roles().run_ticket(LIVE_TEXT, "C0")
        with send_live_tickets(stack):
            quiet = time.time()
            time.sleep(options.baseline_s)
            began, processes = time.time(), start()
            while not stack.run_sql(
                "SELECT 1 FROM backlog_runs WHERE status <> 'importing' AND started_at IS NOT NULL AND tickets_left <= :half",
                half=options.tickets // 2,
            ):
                assert processes[-1].poll() is None, stack.log[-3000:]
                time.sleep(0.5)
            for process in processes:
                process.kill()
            print(f"Killed the command and its workers after {time.time() - began:.0f} s", flush=True)
            assert start()[-1].wait() == 0, stack.log[-3000:]
            ended = time.time()
        with suppress(AssertionError):
            wait_until(lambda: not stack.run_sql(UNFINISHED), 30)
        if unfinished := stack.run_sql(UNFINISHED):
            print(f"{len(unfinished)} tickets are unfinished, and left out of the p95: {unfinished[:3]}")
        rows, billed = read_results(stack, "night"), httpx2.get(f"{far['ANTHROPIC_BASE_URL']}/billed").json()
        [(recorded, tickets_with_two_replies)] = stack.run_sql(
            "SELECT (SELECT count(*) FROM model_calls m JOIN tickets t ON t.id = m.ticket_id WHERE t.source <> 'api'),"
            " (SELECT count(*) - count(DISTINCT ticket_id) FROM events WHERE kind = 'reply_ready')"
        )
        print(
            f"{len(rows):,} tickets in {ended - began:.0f} s ({len(rows) / (ended - began):.0f}/s): {count_outcomes(rows)}"
        )
        print(
            f"The provider billed {billed}; Deskhand recorded {recorded:,} calls and {tickets_with_two_replies} second replies"
        )
        latencies = stack.run_sql(LATENCIES)
        (before, n_before), (during, n_during) = (
            compute_p95(latencies, quiet, began - 2),
            compute_p95(latencies, began, ended),
        )
        print(
            f"Live p95: {before:.3f} s before ({n_before} tickets), {during:.3f} s during ({n_during}): {during / before - 1:+.1%}"
        )


def measure_cost(options, postgres):
    with start_provider(options) as env, start_installation(options, postgres, env) as stack:
        stack.start_roles("backlog")
        spent = {}
        for name, more in {"batched": (), "now": ("--now",)}.items():
            stack.run_command(*run_command(stack, name, min(COST_TICKETS, options.tickets), *more))
            spent[name] = sum(float(row["cost_usd"]) for row in read_results(stack, name))
        print(
            f"Claude: ${spent['batched']:.4f} by batch, ${spent['now']:.4f} with --now: {spent['batched'] / spent['now']:.3f}"
        )


def measure_import(options, postgres):
    measured = []
    for size in (options.tickets, 10 * options.tickets):
        with start_installation(options, postgres, {}) as stack:
            command, began = run_command(stack, "import", size, "--detach"), time.monotonic()
            _, status, usage = os.wait4(stack.spawn_command(*command).pid, 0)
            assert status == 0, stack.log
            measured.append((time.monotonic() - began, usage.ru_maxrss / 1024))
            print(
                f"Imported {size:,} rows in {measured[-1][0]:.1f} s, with a peak of {measured[-1][1]:.0f} MiB",
                flush=True,
            )
    (small_s, small_mib), (large_s, large_mib) = measured
    print(
        f"Ten times the rows: {large_s / small_s:.1f} times the time, {large_mib / small_mib:.2f} times the memory"
    )


def measure_embedded(options, _postgres):
    with start_provider(options) as env, start_installation(options, None, env) as stack:
        command, began = run_command(stack, "embedded", options.tickets // 10), time.monotonic()
        stack.run_command(*command)
        rows = read_results(stack, "embedded")
        print(f"Embedded: {len(rows):,} tickets in {time.monotonic() - began:.0f} s: {count_outcomes(rows)}")


def main():
    # `import` comes first: a child's peak memory starts from that of this process, which grows later.
    parts = {
        "import": measure_import,
        "batches": measure_batches,
        "cost": measure_cost,
        "embedded": measure_embedded,
    }
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("--tickets", type=int, default=2000)
    parser.add_argument("--parts", nargs="+", choices=parts, default=list(parts))
    parser.add_argument("--model-s", type=float, default=1, help="how long a live model call takes")
    parser.add_argument("--baseline-s", type=float, default=60, help="live tickets alone, before the backlog")
    parser.add_argument("--nice", type=int, default=10, help="backlog.nice")
    options = parser.parse_args()
    with Postgres(fsync=True) as postgres:
        for name in filter(options.parts.__contains__, parts):
            parts[name](options, postgres)
            sys.stdout.flush()


if __name__ == "__main__":
    main()
