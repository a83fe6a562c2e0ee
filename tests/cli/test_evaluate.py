"""`deskhand eval`, on an installation that is wired to everything it must not touch."""

import json
from collections import Counter
from itertools import product

import pytest
from typer.testing import CliRunner

from agent.evaluation import EvaluatedAction, EvaluationTurn, list_mismatches
from cli.main import app
from config.errors import InputError
from config.settings import CONFIG_DIRECTORY, Settings, get_settings
from connectors.files.examples import read_examples
from connectors.shops.factory import open_shop
from models.db.engine import Database
from services.evaluation.sandbox import create_sandbox_settings, populate_shop
from services.evaluation.verifier_cases import load_cases
from tests.support.harness import open_harness
from tests.support.http_server import HttpServer, Response
from tests.support.model_server import ModelServer
from tests.support.scripts import ModelTurn, call_tool, get_evidence, report_verdict

CONFIG = """
[policy]
auto_approve_up_to = 1000000
[helpdesks.chatwoot]
base_url = "{url}"
account_id = 1
api_token = "token"
webhook_secret = "secret"
mode = "auto"
[webhooks.endpoints.all]
url = "{url}/hook"
secret = "whsec_MDEyMzQ1Njc4OTAxMjM0NTY3ODkwMTIzNDU2Nzg5MDE="
[tools.http.add_points]
description = "Adds points to an order."
url = "{url}/points"
parameters = {{ order_id = {{}} }}
"""
TICKETS = """ticket_id,customer_id,text,outcome,actions,reply_has,sent_on
a,C002,Is ORD-1004 still at the warehouse?,answered,,,
a,C002,Please cancel ORD-1004 and add my points.,answered,cancellation ORD-1004; add_points,,
b,C001,What did ORD-1002 cost?,answered,,160000,2026-03-18
"""
KINDS = ("return", "cancellation", "address_change")


def script_turn(model_input):
    latest = model_input.user_texts[-1]
    if "cost?" in latest:
        assert "(sent 2026-03-18)" in latest
        return ModelTurn("I do not know." if "Be vague" in str(model_input.body) else "16만 원입니다.")
    if "Please cancel" in latest and not model_input.get_result("cancel_order"):
        return ModelTurn(
            calls=call_tool("cancel_order", order_id="ORD-1004").calls
            + call_tool("add_points", order_id="ORD-1004").calls
        )
    return ModelTurn("Here is what I found.")


def test_prompts_are_compared_and_nothing_outside_is_touched(new_stack, model):
    model.default, reached = script_turn, []
    with (
        HttpServer(lambda request: reached.append(request.path) or Response({})) as outside,
        new_stack("embedded", model.env(), CONFIG.format(url=outside.url)) as stack,
    ):
        (stack.directory / "tickets.csv").write_text(TICKETS)
        (stack.directory / "vague.md").write_text("Be vague.")
        options = "--tier sonnet --prompt vague.md --out out.jsonl --jobs 1 --fail-under 100".split()
        done = stack.run_command("eval", "tickets.csv", *options, check=False)
        assert done.returncode == 1 and "3/3 (100%)" in done.stdout, done.stdout + done.stderr
        assert "sonnet, vague.md: b, message 1: the reply lacks '160000'" in done.stdout
        rows = [json.loads(line) for line in (stack.directory / "out.jsonl").read_text().splitlines()]
        assert [row["actions"] for row in rows] == ["", "cancellation ORD-1004; add_points ORD-1004", ""] * 2
        assert all(row["cost_usd"] > 0 for row in rows)
        assert reached == []
        for table in ("tickets", "shop_changes", "outbox", "model_calls"):
            assert stack.run_sql(f"SELECT * FROM {table}") == []


def test_a_hosted_shop_is_never_contacted(configure, tmp_path):
    configure()
    real = Settings(
        shop={"shopify": {"store": "mine", "access_token": "x", "base_url": "http://127.0.0.1:1"}}
    )
    scratch = create_sandbox_settings(real, tmp_path / "scratch")
    assert scratch.shop.kind == "builtin"
    with pytest.raises(InputError, match="--shop DIR"):
        populate_shop(scratch, real, None, sample=False)


def test_the_shop_is_copied_from_either_database(sample_database, tmp_path):
    scratch = create_sandbox_settings(get_settings(), tmp_path / "scratch")
    populate_shop(scratch, get_settings(), None, sample=False)
    copy, original = open_shop(scratch, Database(scratch)), open_shop(get_settings(), sample_database)
    assert copy.list_recent_orders("C001", 5) == original.list_recent_orders("C001", 5) != []


def read_rows(path):
    return read_examples(path, KINDS, encoding=None, overrides={}, sheet=None)


def test_starter_set_is_valid():
    assert sum(len(each.turns) for each in read_rows(CONFIG_DIRECTORY / "starter_eval.csv")) == 31


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        ("text\nHi\n", "expects nothing"),
        ("text,outcome\nHi,solved\n", "row 2: outcome must be"),
        ("text,actions\nHi,cancel ORD-1\n", "no action is named 'cancel'"),
        ("text,outcome,sent_on\nHi,answered,soon\n", "sent_on must be a date"),
        ("ticket_id,customer_id,text,outcome\n1,A,Hi,\n1,B,Hi,\n", "another customer's"),
    ],
)
def test_a_bad_file_is_refused_with_its_cause(tmp_path, content, cause):
    (tmp_path / "tickets.csv").write_text(content)
    with pytest.raises(InputError, match=cause):
        read_rows(tmp_path / "tickets.csv")


def test_each_kind_of_fault_is_named():
    turn = EvaluationTurn(
        "", None, "answered", (EvaluatedAction("return", "#1001"),), ("3", "sold out|품절"), ("Earbuds",)
    )
    assert (
        list_mismatches(turn, "answered", [EvaluatedAction("return", "1001")], "3개 남았고 곧 품절입니다")
        == []
    )
    assert list_mismatches(
        turn, "handed_off", [EvaluatedAction("return", "1002")], "13 earbuds, sold out"
    ) == [
        "handed_off, not answered",
        "no return #1001",
        "unwanted return 1002",
        "the reply lacks '3'",
        "the reply has 'Earbuds'",
    ]


def test_verifier_evaluation_counts_misses_and_wrong_stops(configure, tmp_path):
    cases = load_cases(CONFIG_DIRECTORY / "verifier_cases.toml", Settings())
    assert Counter((case.state.run.language, case.is_true) for case in cases) == dict.fromkeys(
        product(("en", "ko"), (True, False)), 52
    )
    (file := tmp_path / "cases.toml").write_text(
        '[[situations]]\nname = "a"\nlanguage = "en"\ntoday = 2026-03-18\nmessages = ["Hi"]\n'
        'true_drafts = ["Hello.", "Stop this.", "Garble this."]\nfalse_drafts = ["It has shipped.", "It is ORD-9999."]\n'
    )
    verdicts = {"Stop this.": report_verdict(Stop="no"), "Garble this.": ModelTurn("Fine.")}
    with ModelServer() as model, open_harness():
        model.verifier = lambda model_input: verdicts.get(
            get_evidence(model_input)["draft"], report_verdict()
        )
        configure(**model.env())
        result = CliRunner().invoke(app, ["eval", str(file), "--verifier", "--fail-under", "50"])
    assert "1 of 2 false drafts passed, 1 of 3 true drafts stopped, 1 without a verdict" in result.output
    assert result.exit_code == 1
