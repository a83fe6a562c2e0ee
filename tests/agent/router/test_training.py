import pytest
from typer.testing import CliRunner

from agent.router import training
from agent.router.intents import INTENTS
from agent.router.route import plan_route
from bench.mix.tickets import make_mix
from cli.router import app
from config.errors import ConfigError, InputError
from config.router_files import read_examples, read_model
from config.routing import SHIPPED_MODEL


def test_the_shipped_model_was_trained_on_the_shipped_examples():
    """If not: deskhand router train --out config/router/model.npz"""
    model = read_model(SHIPPED_MODEL)
    assert model["examples_digest"] == training.hash_examples()
    assert tuple(model["intents"]) == INTENTS
    assert {each[:2] for each in read_examples()} == {
        (code, each) for code in ("en", "ko") for each in INTENTS
    }


def test_train_command_adds_shop_examples(configure, tmp_path, monkeypatch):
    monkeypatch.setattr(training, "_SAMPLES_PER_PATTERN", 2)  # a quicker, rougher model
    monkeypatch.setattr(training, "_MIN_SAMPLES", 20)
    rows = [
        f"{who} wants to unbook the {what},예약 철회"
        for who in ("Mum", "She", "He")
        for what in ("crate", "box")
    ]
    (tmp_path / "ours.csv").write_text("\n".join(["Message,Label", *rows]), "utf-8")
    text = "Dad wants to unbook the hamper"
    assert plan_route(text, configure()).intent != "cancel"

    refused = CliRunner().invoke(app, ["train", "ours.csv"]).exception
    assert isinstance(refused, InputError) and "Row 2: '예약 철회' is no intent" in str(refused)
    assert CliRunner().invoke(app, ["train", "ours.csv", "--label", "예약 철회=cancel"]).exit_code == 0
    assert plan_route(text, configure()).intent == "cancel"


def test_invalid_model_file_is_rejected(tmp_path):
    (tmp_path / "router.npz").write_text("text")
    with pytest.raises(ConfigError, match=r"router\.npz is not a router model"):
        read_model(tmp_path / "router.npz")


def test_benchmark_mix_is_seeded_and_has_the_expected_shares():
    tickets = make_mix().tickets
    assert tickets == make_mix().tickets
    assert sum(ticket.language == "ko" for ticket in tickets) == 500
    assert sum(ticket.kind.startswith("status") for ticket in tickets) == 400
    assert not {ticket.text for ticket in tickets} & {
        example.text for example in training.generate_shipped_examples()
    }
