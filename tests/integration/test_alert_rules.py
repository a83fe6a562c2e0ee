"""Validates `examples/alerts.yml` with Prometheus's own `promtool`."""

import subprocess

import yaml

from tests.support.servers import find_program
from tests.support.stack import ROOT

RULES = ROOT / "examples/alerts.yml"


def run_promtool(*arguments):
    result = subprocess.run([find_program("promtool"), *arguments], capture_output=True, text=True)
    assert result.returncode == 0, result.stdout + result.stderr
    return result.stdout


def test_promtool_accepts_every_rule():
    rule_count = sum(len(group["rules"]) for group in yaml.safe_load(RULES.read_text())["groups"])
    assert f"SUCCESS: {rule_count} rules found" in run_promtool("check", "rules", RULES)


def test_worker_alert_fires_after_two_minutes_without_a_worker(tmp_path):
    alert = {
        "exp_labels": {"role": "steps"},
        "exp_annotations": {"summary": "No steps worker is taking work."},
    }
    case = {
        "interval": "1m",
        "input_series": [{"series": 'deskhand_workers{role="steps"}', "values": "1 0 0 0"}],
        "alert_rule_test": [
            {"eval_time": "2m", "alertname": "DeskhandNoWorker", "exp_alerts": []},
            {"eval_time": "3m", "alertname": "DeskhandNoWorker", "exp_alerts": [alert]},
        ],
    }
    path = tmp_path / "cases.yml"
    path.write_text(yaml.safe_dump({"rule_files": [str(RULES)], "tests": [case]}))
    assert "SUCCESS" in run_promtool("test", "rules", path)
