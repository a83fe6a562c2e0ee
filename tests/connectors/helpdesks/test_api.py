"""The event stream, the OpenAPI description, and staff's answers."""

import json

import jsonschema
import pytest

from config.errors import InputError
from models.delivery import review
from models.queue import global_pause
from models.reports import progress

pytestmark = pytest.mark.parametrize("database", ["sqlite"], indirect=True)


def parse_events(response):
    blocks = (
        dict(line.split(": ", 1) for line in block.splitlines())
        for block in response.text.strip().split("\n\n")
    )
    return [(block["event"], json.loads(block["data"]), block.get("id")) for block in blocks]


def test_the_stream_resumes_after_the_last_reply_and_carries_a_staff_answer(start):
    harness = start()
    harness.send_message("I want to talk to a real person", ticket="a/b")
    harness.run_tasks()
    (_, _, last_id), done = parse_events(harness.http.get("/v1/tickets/a/b/events"))
    assert done[:2] == ("done", {"status": "handed_off"})
    [ticket] = harness.list_rows("tickets")
    with pytest.raises(InputError):
        harness.run_query(review.send_staff_reply, ticket.id, " ", by="kim")
    harness.run_query(review.send_staff_reply, ticket.id, "Kim here.\r\n\r\ndata: 안녕하세요", by="kim")
    reply, _ = parse_events(harness.http.get("/v1/tickets/a/b/events", headers={"Last-Event-ID": last_id}))
    assert (reply[1]["text"], reply[1]["author"]) == ("Kim here.\n\ndata: 안녕하세요", "staff")
    assert harness.http.get("/v1/tickets/none/events").status_code == 404
    assert harness.http.get("/v1/tickets/a/b/events", headers={"Authorization": ""}).status_code == 401
    harness.run_query(global_pause.pause_work, by="test")
    assert harness.run_query(progress.get_progress, ticket.id, 0) == progress.TicketProgress(
        "working", [], {}
    )


def test_responses_match_the_openapi_schema(start):
    harness = start()
    description = harness.http.get("/openapi.json").json()

    def check(method, path, url=None, **options):
        response = harness.http.request(method, url or path, **options)
        described, status = description["paths"][path][method]["responses"], str(response.status_code)
        schema = (described.get(status) or described[f"{status[0]}XX"])["content"]["application/json"][
            "schema"
        ]
        assert "$ref" in schema, f"{path} has no named shape for {status}"
        jsonschema.validate(response.json(), schema | {"components": description["components"]})
        return response.status_code

    message = {"ticket_id": "t", "message_id": "m", "text": "Cancel my order ORD-1008", "customer_id": "C004"}
    assert [check("post", "/v1/messages", json=body) for body in (message, message, {})] == [202, 200, 422]
    harness.run_tasks()
    assert check("post", "/v1/actions/{action_id}/approve", "/v1/actions/1/approve") == 200
    assert check("post", "/v1/actions/{action_id}/reject", "/v1/actions/1/reject") == 409
    harness.run_tasks()
    assert check("get", "/v1/tickets/{ticket_id}", "/v1/tickets/t") == 200
    assert check("get", "/v1/tickets/{ticket_id}", "/v1/tickets/t", headers={"Authorization": ""}) == 401
    assert (
        "text/event-stream"
        in description["paths"]["/v1/tickets/{ticket_id}/events"]["get"]["responses"]["200"]["content"]
    )
    assert "event" in description["webhooks"]
