import json

import pytest
from typer.testing import CliRunner

from cli import startup
from cli.main import app
from tests.services.llm.test_limits import CANCEL, LOOKUP
from tests.support.model_requests import build_failure
from tests.support.scripts import call_tool


@pytest.fixture
def report(monkeypatch):
    monkeypatch.setattr(startup, "configure_logging", lambda level: None)
    return lambda *options: CliRunner().invoke(app, ["report", *options], catch_exceptions=False).stdout


def test_report_handles_no_calls(create_harness, report):
    create_harness()
    assert "Cost: $0.00\n" in report()
    assert json.loads(report("--json"))["opus_alone"]["all_tickets_usd"] is None


@pytest.mark.parametrize("backend", ["sqlite", "postgres"])
def test_report_totals_match_the_calls(create_harness, model, report, backend):
    harness = create_harness(database=backend, costs__daily_cap_usd=50)
    harness.run_ticket(CANCEL)
    harness.advance_clock(3 * 86_400)
    model.add_script(
        "cancel", build_failure(529), call_tool("cancel_order", order_id="ORD-1004"), "I have passed it on."
    )
    _, cancelled, _ = [harness.run_ticket(text) for text in (LOOKUP, CANCEL, "상담원 연결해 주세요")]
    figures, cost = json.loads(report("--json", "--days", "2")), cancelled["cost_usd"]
    assert figures["outcomes"] == {"answered": 1, "awaiting_approval": 1, "handed_off": 1}
    assert figures["hand_off_reasons"] == {"customer_needs_a_person": 1}
    by_tier = {name: (each["tickets"], each["cost_usd"]) for name, each in figures["by_tier"].items()}
    assert by_tier == {"direct": (2, 0), "sonnet": (1, cost)}
    assert (figures["by_intent"][cancelled["intent"]]["cost_usd"], figures["failed_calls"]) == (cost, 1)
    assert figures["opus_alone"]["same_calls_usd"] == pytest.approx(2 * cost)
    assert figures["opus_alone"]["all_tickets_usd"] == pytest.approx(4 * cost)
    assert figures["daily_cap"] == {"cap_usd": 50, "spent_usd": cost}
    assert json.loads(report("--json"))["tickets"] == 4
    assert f"Cost: ${cost:.4f}" in report("--days", "2")
