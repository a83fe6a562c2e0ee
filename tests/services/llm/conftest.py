from contextlib import ExitStack

import pytest

from tests.support.harness import open_harness
from tests.support.model_harness import ModelHarness
from tests.support.model_server import ModelServer


@pytest.fixture
def model():
    with ModelServer() as server:
        yield server


@pytest.fixture
def create_harness(configure, use_database, model, monkeypatch):
    """`create_harness("anthropic", costs__ticket_cap_usd=1)` has those providers' keys and those settings."""

    def open_one(*providers, database="sqlite", **settings):
        use_database(database)
        variables = {f"DESKHAND_{name.upper()}": str(value) for name, value in settings.items()}
        configured = configure(**model.env(*providers), **variables)
        opened.enter_context(open_harness())
        return ModelHarness(configured, monkeypatch)

    with ExitStack() as opened:
        yield open_one
