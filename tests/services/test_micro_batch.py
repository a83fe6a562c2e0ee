import threading
from concurrent.futures import ThreadPoolExecutor

import pytest

from services import micro_batch
from services.micro_batch import MicroBatcher
from tests.support.servers import wait_until


@pytest.fixture
def inverse():
    """Holds a group with a 1 in it until `proceed` is set."""

    @MicroBatcher
    def invert_numbers(numbers):
        invert_numbers.groups.append(sorted(numbers))
        if 1 in numbers:
            invert_numbers.proceed.wait()
        return [1 / number for number in numbers]

    invert_numbers.groups, invert_numbers.proceed = [], threading.Event()
    return invert_numbers


def call_behind_slow_batch(inverse, numbers, monkeypatch):
    monkeypatch.setattr(micro_batch, "LOCK_TIMEOUT_S", 60)
    with ThreadPoolExecutor(8) as threads:
        threads.submit(inverse, 1)
        wait_until(lambda: inverse.groups)
        futures = [threads.submit(inverse, number) for number in numbers]
        wait_until(lambda: inverse._open and len(inverse._open.items) == len(numbers))
        inverse.proceed.set()
    return futures


def test_concurrent_callers_share_a_batch_and_get_their_own_results(inverse, monkeypatch):
    assert [each.result() for each in call_behind_slow_batch(inverse, [2, 4, 5], monkeypatch)] == [
        0.5,
        0.25,
        0.2,
    ]
    assert inverse.groups == [[1], [2, 4, 5]]


def test_one_bad_item_fails_alone(inverse, monkeypatch):
    good, bad = call_behind_slow_batch(inverse, [2, 0], monkeypatch)
    assert good.result() == 0.5
    assert isinstance(bad.exception(), ZeroDivisionError)


def test_blocked_batch_does_not_delay_the_next(inverse):
    with ThreadPoolExecutor() as threads:
        stuck = threads.submit(inverse, 1)
        wait_until(lambda: inverse.groups)
        assert (inverse(2), stuck.done()) == (0.5, False)
        inverse.proceed.set()


def test_killed_task_releases_its_waiters(inverse, monkeypatch):
    class Killed(int):
        def __rtruediv__(self, _other):
            raise SystemExit

    futures = call_behind_slow_batch(inverse, [Killed(2), 4], monkeypatch)
    assert futures[0].exception(timeout=5) is not None
    assert futures[1].exception(timeout=5) or futures[1].result() == 0.25
