"""`forget` and expiry, judged by reading every table."""

from datetime import timedelta

import pytest
from sqlalchemy import insert, select, update

from agent.loop import decide_step
from agent.state import Sender
from config.errors import ConflictError, NotFoundError
from config.settings import get_settings
from models.actions import approvals
from models.backlog import rows as backlog
from models.tables import metadata
from models.tables.backlog import backlog_rows, backlog_runs
from models.tables.base import utcnow
from models.tables.shop import changes
from models.tables.tickets import actions, tickets
from models.tickets import steps
from models.tickets.intake import IncomingMessage
from services import dependencies, retention
from services.transactions import begin_transaction
from tests.chaos.external_services import SECRET
from tests.support.harness import MINA
from tests.support.http_server import HttpServer, Response
from tests.support.shops.shopify import ShopifySimulator

HER_WORDS = "zebra"
HERS = ("C001", "김민아", "mina@example.com", "010-0000-0001", "예시로 12", "680012345671", HER_WORDS)
ALEX = Sender("C003", None, "verified")
PHOTO = {"name": f"{HER_WORDS}.jpg", "jpeg": HER_WORDS.encode()}


@pytest.fixture(autouse=True)
def receiver(configure):
    with HttpServer(lambda _request: Response({})) as server:
        endpoint = "DESKHAND_WEBHOOKS__ENDPOINTS__CRM__"
        configure(**{f"{endpoint}URL": server.url, f"{endpoint}SECRET": SECRET})
        yield


def list_tables_containing(database, *words):
    with database.autocommit() as tx:
        dumps = {name: str(tx.execute(select(table)).all()) for name, table in metadata.tables.items()}
    return {name for name, dump in dumps.items() if any(word in dump for word in words)}


def ask_for_a_return(harness):
    (action,) = harness.run_ticket("I want to return ORD-1002, it is broken", ticket="return")["actions"]
    return action["id"]


def make_a_return(harness):
    action_id = ask_for_a_return(harness)
    with begin_transaction() as tx:
        approvals.decide_action(tx, action_id, approve=True, by="staff", note=f"A {HER_WORDS} print")
    harness.run_tasks()
    assert harness.get_ticket("return")["actions"][0]["status"] == "done"


def add_backlog_row(database, **run):
    row = backlog.TicketRow(1, "7", [IncomingMessage("backlog-1", "7", "1", HER_WORDS, MINA)])
    with database.begin() as tx:
        run_id = tx.execute(insert(backlog_runs).values(name="night", **run)).inserted_primary_key[0]
        backlog.insert_rows(tx, [backlog.serialise_row(run_id, row)])


def test_erasure_removes_only_that_customer_from_every_table(harness, database, command):
    name = "C001" if database.is_sqlite else "Mina@Example.com"
    make_a_return(harness)
    by_mail = Sender(None, "mina@example.com", "claimed")
    earlier = [{"role": "customer", "text": HER_WORDS}]
    harness.run_ticket(
        "Where is ORD-1001?", by_mail, f"{HER_WORDS}-mail", attachments=[PHOTO], earlier=earlier
    )
    add_backlog_row(database, status="cancelled")
    his = harness.run_ticket("Where is my order ORD-1005?", ALEX)
    harness.send_message(f"An unread {HER_WORDS}")
    assert list_tables_containing(database, *HERS) >= {
        *("tickets", "messages", "entries", "tool_calls", "events", "actions", "outbox", "photos"),
        *("backlog_rows", "shop_customers", "shop_orders"),
    }

    assert "Erased: tickets 3, backlog rows 1, orders 2," in command("forget", name).output
    assert harness.list_due_tasks() == []
    assert list_tables_containing(database, *HERS) == set()
    assert harness.get_ticket(his["ticket_id"]) == his
    assert isinstance(command("forget", name).exception, NotFoundError)
    with database.autocommit() as tx:
        assert tx.execute(select(changes.c.change)).scalar_one()["refund"], "the refund stays on the order"
    for file in get_settings().home.glob("deskhand.db*"):
        assert HER_WORDS.encode() not in file.read_bytes()


def test_guest_is_erased_by_ticket(harness, database, command):
    harness.run_ticket(f"Do you sell a {HER_WORDS}?", Sender(None, None, "guest"), ticket="guest")
    assert command("forget", "--ticket", "guest").exit_code == 0
    assert list_tables_containing(database, HER_WORDS) == set()


def test_running_step_does_not_restore_erased_data(harness, database):
    harness.send_message(f"Where is my {HER_WORDS}?")
    with database.autocommit() as tx:
        [step] = steps.claim_steps(tx, [1])
    decision = decide_step(step.state, get_settings(), dependencies.get_tools())
    retention.erase_customer(retention.identify_customer(["C001"]))
    with database.begin() as tx:
        assert steps.commit_steps(tx, [(step, decision)], dependencies.get_tools()) == ["lease_lost"]
    assert list_tables_containing(database, *HERS) == set()


def test_erasure_waits_for_unknown_outcomes_and_backlog_runs(harness, database):
    ask_for_a_return(harness)
    her = retention.identify_customer(["C001"])
    with database.begin() as tx:
        tx.execute(update(actions).values(status="unknown", started_at=utcnow()))
    with pytest.raises(ConflictError, match="action 1 is unknown"):
        retention.erase_customer(her)
    with database.begin() as tx:
        tx.execute(update(actions).values(status="done"))
    add_backlog_row(database, status="running")
    with pytest.raises(ConflictError, match="backlog run 1"):
        retention.erase_customer(her)
    assert {"messages", "actions", backlog_rows.name} <= list_tables_containing(
        database, "it is broken", *HERS
    )


def backdate_rows(database, days):
    with database.begin() as tx:
        tx.execute(update(tickets).values(updated_at=utcnow() - timedelta(days=days)))


def test_old_transcripts_expire_and_the_ticket_can_go_on(harness, database):
    harness.run_ticket("Where is my order ORD-1001?", ticket="old")
    harness.run_ticket(f"Do you sell a {HER_WORDS}?", attachments=[PHOTO])
    backdate_rows(database, 89)
    retention.expire_transcripts()
    assert list_tables_containing(database, HER_WORDS)
    backdate_rows(database, 91)
    add_backlog_row(database, status="loaded", created_at=utcnow() - timedelta(days=91))
    retention.expire_transcripts()
    retention.expire_transcripts()
    assert list_tables_containing(database, HER_WORDS, "680012345671") == {"shop_orders"}
    assert [event["event"] for event in harness.get_ticket("old")["events"]] == ["expired"]
    assert len(harness.run_ticket("Where is my order ORD-1001?", ticket="old")["replies"]) == 1


def test_a_ticket_that_awaits_anything_does_not_expire(harness, database):
    ask_for_a_return(harness)
    harness.send_message("Hello", ticket="unread")
    backdate_rows(database, 91)
    retention.expire_transcripts()
    assert all(harness.get_ticket(each)["messages"][0]["text"] for each in ("return", "unread"))


def test_shopify_customer_is_found_under_both_id_forms(harness, configure):
    with ShopifySimulator() as store:
        configure(
            **{f"DESKHAND_SHOP__SHOPIFY__{name.upper()}": str(each) for name, each in store.config.items()}
        )
        her = store.create_person()
        assert set(retention.identify_customer([her.email]).customer_ids) >= {
            her.id,
            f"gid://shopify/Customer/{her.id}",
        }
