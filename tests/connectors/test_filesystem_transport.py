from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from queue import Empty

from kombu import Connection

from connectors.broker import filesystem_transport


def open_channel(directory):
    return Connection(
        transport=filesystem_transport.Transport, transport_options={"directory": directory}
    ).channel()


def test_racing_producers_and_consumers_lose_and_repeat_nothing(tmp_path):
    def work(worker):
        own, taken = open_channel(tmp_path), []
        for number in range(500):
            own._put("q", [worker, number])
            with suppress(Empty):
                taken.append(own._get("q"))
        return taken

    with ThreadPoolExecutor() as pool:
        taken = [message for each in pool.map(work, range(4)) for message in each]
    rest = open_channel(tmp_path)
    taken += [rest._get("q") for _ in range(rest._size("q"))]
    assert sorted(taken) == [[worker, number] for worker in range(4) for number in range(500)]


def test_queue_of_a_dead_subscriber_stops_growing(tmp_path, monkeypatch):
    open_channel(tmp_path)._queue_bind("events", "", "", "flower")
    sender = open_channel(tmp_path)
    sender._put_fanout("events", "one", "")
    assert sender._size("flower") == 1
    monkeypatch.setattr(filesystem_transport, "ABANDONED_S", -1)
    sender._put_fanout("events", "two", "")
    assert sender._size("flower") == 0
