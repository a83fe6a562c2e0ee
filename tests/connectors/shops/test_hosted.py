"""Tokens, throttling, caching and unclear outcomes, alike on Shopify and Cafe24."""

from concurrent.futures import ThreadPoolExecutor
from uuid import uuid4

import pytest

from agent.shop import ShopUnavailableError, WriteRejectedError
from connectors.shops.gateway import OutcomeUnknownError
from tests.support.http_server import Response
from tests.support.shops.fixtures import ITEMS, MUG, NEW_ADDRESS, SHIRT, Item
from tests.support.shops.harness import expect_tool_error, open_desk


@pytest.fixture(scope="module", params=["shopify", "cafe24"])
def harness(request, tmp_path_factory):
    with open_desk(request.param, tmp_path_factory.mktemp("home")) as harness:
        yield harness


@pytest.fixture(autouse=True)
def quick_look_ups(monkeypatch):
    monkeypatch.setattr("connectors.shops.hosted.LOOKUP_DELAYS_S", (0,))


def test_a_refused_token_is_renewed_once_for_all_workers(harness):
    workers = [harness.another_worker() for _ in range(4)]
    assert all(worker.fetch_products([MUG.id]) for worker in workers)
    for _ in range(2):  # the second time needs the refresh token that the first brought
        harness.world.tokens.clear()
        before = harness.world.grants
        with ThreadPoolExecutor() as pool:
            assert all(pool.map(lambda worker: worker.fetch_products([MUG.id]), workers))
        assert harness.world.grants == before + 1


def test_reads_are_cached_but_a_write_sees_the_shop_as_it_is(harness):
    purchase, elsewhere = harness.world.create_purchase("confirmed"), harness.another_worker()
    assert harness.shop.find_order(purchase.buyer.id, purchase.id).status == "confirmed"
    elsewhere.apply_change(harness.plan_write("cancel_order", purchase), str(uuid4()))
    calls = harness.world.calls
    assert harness.shop.find_order(purchase.buyer.id, purchase.id).status == "confirmed"
    assert harness.world.calls == calls
    with expect_tool_error("order_cancelled"):
        harness.plan_write("change_shipping_address", purchase, **NEW_ADDRESS)


def test_a_cancellation_sends_the_money_back_unless_none_was_paid(harness):
    paid, unpaid = harness.world.create_purchase("confirmed"), harness.world.create_purchase("pending")
    harness.apply_write("cancel_order", paid)
    assert harness.apply_write("cancel_order", unpaid).refund is None
    assert [harness.world.paid_back.get(each.id) for each in (paid, unpaid)] == [48000, None]


def test_no_refund_date_is_promised_before_the_goods_are_back(harness):
    change = harness.plan_write(
        "initiate_return", harness.world.create_purchase("delivered"), reason="defective"
    )
    assert (change.refund_date, change.facts["refund_business_days"]) == (None, 3)


@pytest.mark.parametrize(
    ("fault", "was_made"),
    [
        ("answer lost", True),
        ("request lost", False),
        (Response({}, 502), False),
        (Response(b"<html>"), False),
    ],
)
def test_write_with_unknown_outcome_is_looked_up_and_never_resent(harness, fault, was_made):
    purchase, key = harness.world.create_purchase("delivered"), str(uuid4())
    change = harness.plan_write("initiate_return", purchase, reason="defective", details="긴 설명 " * 390)
    harness.world.faults.append(fault)
    with pytest.raises(OutcomeUnknownError):
        harness.shop.apply_change(change, key)
    assert harness.world.writes_to(purchase) == ["return"] * was_made
    assert (harness.shop.find_change(change, key) is not None) == was_made
    assert harness.shop.find_change(change, str(uuid4())) is None


def test_throttled_write_is_resent(harness):
    purchase = harness.world.create_purchase("confirmed")
    harness.world.faults += [Response({}, 429, {"x-cafe24-call-remain": "0"}), Response({}, 401)]
    harness.apply_write("cancel_order", purchase)
    assert harness.world.writes_to(purchase) == ["cancellation"]


def test_rejected_write_has_a_known_outcome(harness):
    harness.world.faults.append(Response({"error": {"message": "No."}}, 403))
    with pytest.raises(WriteRejectedError, match="403"):
        harness.apply_write("cancel_order", harness.world.create_purchase("confirmed"))


def test_a_shop_that_is_down_is_busy_and_not_empty(harness, monkeypatch):
    monkeypatch.setattr(harness.world, "outage", Response(b"<html>", 503))
    with pytest.raises(ShopUnavailableError):
        harness.another_worker().find_product(MUG.id)


def test_all_products_come_through_every_page_and_current_ones_in_the_order_asked(harness):
    more = [Item(f"2{number:07}0001", f"Sock {number}", "one", 1000) for number in range(130)]
    for item in more:
        harness.world.add_item(item)
    pages = list(harness.shop.iter_product_pages())
    assert len(pages) == 2
    assert sorted(each.id for page in pages for each in page) == [item.id for item in ITEMS + more]
    asked = [MUG.id, "999999999999", *(item.id for item in more[:47]), SHIRT.id]
    assert [each.id for each in harness.shop.get_current_products(asked)] == asked[:1] + asked[2:]


def test_a_healthy_connection_passes_its_check(harness):
    verdicts = [verdict for verdict, _ in harness.shop.run_diagnostics()]
    assert verdicts[0] == "ok"
    assert "FAIL" not in verdicts
