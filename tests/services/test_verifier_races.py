"""A held draft is discarded when its evidence changes."""

from services.steps.runner import run_step
from tests.support.scripts import call_tool


def test_held_write_is_dropped_when_the_customer_writes_again(sample_database, scripted):
    harness = scripted(DESKHAND_POLICY__AUTO_APPROVE_UP_TO="1000000", DESKHAND_ROUTING__PREFETCH="false")
    harness.model.add_script(
        "return", call_tool("initiate_return", order_id="ORD-1002", reason="defective"), "Understood."
    )
    harness.send_message("Please return ORD-1002, it is broken", ticket="t")
    run_step(1)
    assert harness.list_rows("tickets")[0].run["draft"]["calls"][0]["name"] == "initiate_return"
    ticket = harness.run_ticket("Wait, it works now", ticket="t")
    assert (ticket["status"], ticket["actions"], len(harness.model.verifications)) == ("answered", [], 1)
