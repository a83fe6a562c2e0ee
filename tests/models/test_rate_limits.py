import heapq
from concurrent.futures import ThreadPoolExecutor
from types import SimpleNamespace

import pytest

from models.providers import rate_limits
from models.providers.rate_limits import RateLimit, acquire_capacities, acquire_capacity


@pytest.fixture
def clock(monkeypatch):
    clock = SimpleNamespace(now=1_800_000_000.0)
    monkeypatch.setattr(rate_limits, "time", SimpleNamespace(time=lambda: clock.now))
    return clock


def test_no_limit_needs_no_database():
    assert acquire_capacity(None, RateLimit("vendor", None)) == 0


def test_workers_share_one_burst(database, clock):
    limit = RateLimit("vendor", 60, burst_s=9.5)
    with ThreadPoolExecutor(4) as pool:
        waits = sorted(pool.map(lambda _: acquire_capacity(database, limit), range(14)))
    assert waits == [0] * 10 + [0.5, 1.5, 2.5, 3.5]


def test_caller_without_a_reservation_delays_nobody(database, clock):
    limit = RateLimit("intake", 60, burst_s=0)
    assert [acquire_capacity(database, limit, reserve_slot=False) for _ in range(4)] == [0, 1, 1, 1]


def test_live_work_has_a_reserve_and_goes_first(database, clock):
    limit = RateLimit("vendor", 60, burst_s=4, reserve=0.5)
    assert [acquire_capacity(database, limit, live=False) == 0 for _ in range(4)] == [True, True, True, False]
    assert [acquire_capacity(database, limit) for _ in range(12)] == [0, 0, *range(1, 11)]
    clock.now += 8
    assert acquire_capacity(database, limit, live=False) > 0
    assert acquire_capacity(database, limit) == 0


def test_nothing_is_reserved_unless_every_bucket_has_capacity(database, clock):
    requests, tokens = RateLimit("requests", 60, burst_s=1), RateLimit("tokens", 600, burst_s=1)
    assert acquire_capacities(database, {requests: 1, tokens: 100}) == 0
    assert acquire_capacities(database, {requests: 1, tokens: 100}) == 9
    assert acquire_capacity(database, requests) == 0


def test_overestimated_usage_is_refunded(database, clock):
    tokens = RateLimit("tokens", 600, burst_s=1)
    acquire_capacity(database, tokens, 100)
    with database.begin() as tx:
        rate_limits.reconcile_usage(tx, tokens, -95)
    assert acquire_capacity(database, tokens, 100) == 0


def test_long_queue_drains_at_the_limit_with_two_requests_at_most(database, clock):
    limit, start, asked = RateLimit("vendor", 1000), clock.now, 0
    due = [start] * 200
    while due:
        clock.now = -(-heapq.heappop(due) // 1)  # the sweeper wakes due work once a second
        asked += 1
        if wait := acquire_capacity(database, limit):
            heapq.heappush(due, clock.now + wait)
    assert 9 <= clock.now - start <= 12
    assert asked <= 400
