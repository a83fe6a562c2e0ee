from contextlib import ExitStack

import pytest
from typer.testing import CliRunner

from cli.main import app
from tests.support.harness import open_harness
from tests.support.model_server import ModelServer


@pytest.fixture
def harness(sample_database):
    """Call `configure` before the first use, to change its settings."""
    with open_harness() as harness:
        yield harness


@pytest.fixture
def scripted(database, configure):
    """`scripted(DESKHAND_X="1")` gives a desk on which `desk.model` takes every turn."""

    def create_harness(**variables):
        model = opened.enter_context(ModelServer())
        configure(**model.env("anthropic"), DESKHAND_ROUTING__PIN="sonnet", **variables)
        harness = opened.enter_context(open_harness())
        harness.model = model
        return harness

    with ExitStack() as opened:
        yield create_harness


@pytest.fixture
def command(harness, monkeypatch):
    monkeypatch.setattr("cli.startup.configure_logging", lambda _level: None)
    return lambda *arguments: CliRunner().invoke(app, list(map(str, arguments)))
