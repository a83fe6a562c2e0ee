from contextlib import ExitStack

import pytest

from tests.services.backlog.harness import BacklogHarness
from tests.support.batch_server import BatchServer
from tests.support.harness import open_harness


@pytest.fixture
def model():
    with BatchServer() as server:
        yield server
        server.flowing.set()
    assert server.rejections == []


@pytest.fixture
def open_night(configure, use_database, model, monkeypatch):
    """`open_night(backlog__portion=2)` pins every ticket to Sonnet, unless the settings say otherwise."""

    def open_one(backend="embedded", **settings):
        settings = {"routing__pin": "sonnet", "backlog__batch_poll_s": 0.01} | settings
        use_database(backend)
        variables = {f"DESKHAND_{name.upper()}": str(value) for name, value in settings.items()}
        configured = configure(**model.env(), **variables)
        opened.enter_context(open_harness())
        return BacklogHarness(configured, monkeypatch)

    with ExitStack() as opened:
        yield open_one
