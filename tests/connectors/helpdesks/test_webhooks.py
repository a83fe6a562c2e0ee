"""Signed webhooks to other systems."""

import base64

import pytest
from standardwebhooks import Webhook
from typer.testing import CliRunner

from cli.main import app
from config.errors import ConfigError
from tests.support.http_server import DropConnection, HttpServer, Response

SECRET = "whsec_" + base64.b64encode(b"a key that is only for these tests").decode()
PERSON = "I want to talk to a real person"


class Receiver(HttpServer):
    def __init__(self):
        super().__init__()
        self.answers, self.got = [], []

    def handle(self, request):
        event = Webhook(SECRET).verify(request.body, dict(request.headers))
        self.got.append((request.headers["webhook-id"], event))
        if (answer := self.answers.pop(0) if self.answers else 200) is None:
            raise DropConnection
        return Response({}, answer)

    def types(self):
        return [event["type"] for _, event in self.got]


@pytest.fixture
def receiver():
    with Receiver() as server:
        yield server


@pytest.fixture
def harness(start, receiver):
    return start(
        DESKHAND_WEBHOOKS__ENDPOINTS__ERP__URL=receiver.url,
        DESKHAND_WEBHOOKS__ENDPOINTS__ERP__SECRET=SECRET,
        DESKHAND_WEBHOOKS__RETRY_S="[60, 60]",
    )


def test_a_retry_keeps_its_id_and_body_and_holds_back_only_its_own_ticket(harness, receiver):
    receiver.answers = [500]
    harness.send_message(PERSON, ticket="t1")
    harness.run_tasks()
    harness.send_message("상담원 연결해 주세요", ticket="t2")
    harness.run_tasks()
    assert [event["data"]["ticket_id"] for _, event in receiver.got] == ["t1", "t2", "t2"]
    receiver.answers = [None]
    harness.run_delayed_tasks()
    harness.run_delayed_tasks()
    first, *_, second, third, last = receiver.got
    assert first == second == third
    assert (first[1]["type"], last[1]["type"]) == ("handed_off", "reply_ready")
    assert last[1]["data"]["text"] == harness.get_ticket("t1")["replies"][0]["text"]
    assert len({event_id for event_id, _ in receiver.got}) == 4


@pytest.mark.parametrize("answers", [[410], [500, 302, 404]])
def test_abandoned_delivery_is_recorded_and_the_next_is_sent(harness, receiver, answers):
    receiver.answers = list(answers)
    harness.send_message(PERSON, ticket="t1")
    for _ in answers:
        harness.run_delayed_tasks()
    assert [row.status for row in harness.list_rows("outbox")] == ["failed", "sent"]
    assert receiver.types() == ["handed_off"] * len(answers) + ["reply_ready"]
    assert str(answers[-1]) in harness.get_ticket("t1")["events"][-1]["cause"]


def test_a_pause_holds_sends_while_intake_goes_on(harness, receiver, monkeypatch):
    monkeypatch.setattr("cli.startup.configure_logging", lambda _level: None)
    for _ in range(2):
        assert CliRunner().invoke(app, ["pause", "--reason", "Wrong prices"]).exit_code == 0
    harness.send_message(PERSON, ticket="t1")
    harness.run_delayed_tasks()
    assert (harness.get_ticket("t1")["status"], receiver.got) == ("handed_off", [])
    assert "Wrong prices" in harness.http.get("/console/inbox").text
    assert "were waiting: 1." in CliRunner().invoke(app, ["resume"]).output
    harness.run_tasks()
    assert receiver.types() == ["handed_off", "reply_ready"]


def test_a_weak_secret_stops_start_up(configure):
    with pytest.raises(ConfigError, match=r"webhooks\.endpoints\.erp\.secret: must be `whsec_`"):
        configure(
            DESKHAND_WEBHOOKS__ENDPOINTS__ERP__URL="http://127.0.0.1/",
            DESKHAND_WEBHOOKS__ENDPOINTS__ERP__SECRET="hunter2",
        )
