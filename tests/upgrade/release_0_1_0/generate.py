"""Writes this directory's fixture with release 0.1.0.

Run it from a checkout of commit 7fafec8, in that checkout's environment: `python -P path/to/generate.py`
with `PYTHONPATH=.`. It imports that release's test helpers, and drives the release through its CLI and API.
"""

import gzip
import json
import shutil
import sqlite3
import subprocess
import tempfile
import threading
from pathlib import Path

from tests.support.http_server import HttpServer, Response
from tests.support.model_server import ModelServer
from tests.support.pictures import attached
from tests.support.scripts import call
from tests.support.servers import Postgres, program, wait_for
from tests.support.stack import Stack

OUTPUT_DIRECTORY = Path(__file__).parent
SECRET = "whsec_" + "A" * 44
LABELS = "text,intent\n" + "".join(f"{word} zorblax please,cancel\n" for word in ["do a", "one", "a quick"] * 4)
BACKLOG = "ticket_id,customer_id,text,created_at\n" + "".join(
    f"B{number},C003,Where is my order ORD-1005?,2027-01-0{number}\n" for number in (1, 2, 3)
)


def create_finished_work(stack, model):
    stack.ask("Where is my order?", "C003", "answered")
    for turn in range(6):
        stack.ask(f"Tell me a story about teapots, part {turn}. " + "It should be long. " * 20, "C002", "long")
    stack.ask("Look at this picture of a teapot", "C001", "photo", attachments=[attached()])
    mouse = [{"product_id": "P201"}]
    model.script("mouse", call("initiate_return", order_id="ORD-1002", reason="defective", items=mouse))
    returned = stack.ask("Please return the mouse from ORD-1002, it is broken", "C001", "returned")
    stack.http.post(f"/v1/actions/{returned['actions'][0]['id']}/approve").raise_for_status()
    stack.settled("returned")
    model.script("ORD-1008", call("cancel_order", order_id="ORD-1008"))
    stack.ask("Please cancel order ORD-1008", "C004", "waiting")
    wait_for(lambda: not stack.sql("SELECT id FROM outbox WHERE status = 'pending'"))


def create_open_work(stack, model, receiver, unblock):
    receiver.status = 503
    stack.ask("Where is my order ORD-1001?", "C001", "undelivered")
    wait_for(lambda: stack.sql("SELECT id FROM outbox WHERE failures > 0"))
    model.script("shoes", lambda seen: unblock.wait() and "Too late.")
    stack.send("Please return the shoes from ORD-1003, they are torn", "C002", "in-flight")
    wait_for(lambda: model.requests_with("shoes"))
    for process in stack.processes.values():
        process.kill()
        process.wait()
    (stack.folder / "backlog.csv").write_text(BACKLOG)
    stack.run("backlog", "run", "backlog.csv", "--out", "replies.csv", "--now", "--detach")
    stack.run("backlog", "pause")
    stack.sql("UPDATE backlog_runs SET out = 'replies.csv'")  # the stored path is of a temporary directory


def dump_database(stack):
    if not stack.postgres:
        return "\n".join(sqlite3.connect(stack.folder / "home" / "deskhand.db").iterdump())
    command = [program("pg_dump"), "--inserts", "--no-owner", stack.env["DESKHAND_DATABASE_URL"]]
    lines = subprocess.check_output(command, text=True).splitlines()
    return "\n".join(line for line in lines if not line.startswith(("--", "\\")))


def write_fixture(name, postgres):
    unblock = threading.Event()
    with ModelServer() as model, HttpServer(lambda request: Response({}, receiver.status)) as receiver:
        receiver.status = 200
        env = model.env("anthropic") | {
            "DESKHAND_CONTEXT__COMPACT_AFTER_TOKENS": "200",
            "DESKHAND_WEBHOOKS__ENDPOINTS__SHOP__URL": receiver.url,
            "DESKHAND_WEBHOOKS__ENDPOINTS__SHOP__SECRET": SECRET,
            "DESKHAND_WEBHOOKS__RETRY_S": "[60]",
        }
        with Stack(Path(tempfile.mkdtemp()), postgres, env) as stack:
            stack.run("shop", "import", "--sample")
            if not postgres:
                (stack.folder / "labels.csv").write_text(LABELS)
                stack.run("router", "train", "labels.csv")
                shutil.copy(stack.folder / "router.npz", OUTPUT_DIRECTORY)
            stack.start()
            create_finished_work(stack, model)
            traces = {each: stack.ticket(each) for each in ("answered", "long", "photo", "returned", "waiting")}
            create_open_work(stack, model, receiver, unblock)
            unblock.set()
            for suffix, text in (("sql", dump_database(stack)), ("json", json.dumps(traces))):
                (OUTPUT_DIRECTORY / f"{name}.{suffix}.gz").write_bytes(gzip.compress(text.encode(), mtime=0))


write_fixture("sqlite", None)
with Postgres() as server:
    write_fixture("postgres", server)
