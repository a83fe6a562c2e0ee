"""Turns tau-retail's store and tool calls into Deskhand's. The dates and stock that it lacks are made up."""

import csv
import gzip
import json
from datetime import UTC, datetime, timedelta

STOCK = 1000
STATUS = {"pending": "confirmed", "processed": "shipping", "delivered": "delivered", "cancelled": "cancelled"}
WRITES = {
    "return_delivered_order_items": "initiate_return",
    "exchange_delivered_order_items": "exchange_items",
    "cancel_pending_order": "cancel_order",
    "modify_pending_order_address": "change_shipping_address",
    "modify_pending_order_items": "modify_order_items",
    "modify_user_address": "update_customer_address",
}


def read_store(directory):
    return json.loads(gzip.decompress((directory / "db.json.gz").read_bytes()))


def read_lines(path):
    with (gzip.open if path.suffix == ".gz" else open)(path, "rt", encoding="utf-8") as file:
        return [json.loads(line) for line in file]


def list_variants(store):
    return {
        item_id: variant | {"product": product}
        for product in store["products"].values()
        for item_id, variant in product["variants"].items()
    }


def format_address(address):
    parts = [
        address["address1"],
        address["address2"],
        address["city"],
        f"{address['state']} {address['zip']}",
    ]
    return ", ".join(filter(None, parts))


def _write_csv(path, rows):
    with path.open("w", newline="", encoding="utf-8") as file:
        writer = csv.DictWriter(file, rows[0])
        writer.writeheader()
        writer.writerows(rows)


def write_shop(directory, store, orders):
    today = datetime.now(UTC).date()
    directory.mkdir()
    customers = [
        {"customer_id": user["user_id"], "name": " ".join(user["name"].values()), "email": user["email"]}
        for user in store["users"].values()
    ]
    products = [
        {
            "product_id": item_id,
            "name": variant["product"]["name"],
            "parent_id": variant["product"]["product_id"],
            "options": ", ".join(f"{name}: {value}" for name, value in variant["options"].items()),
            "price": variant["price"],
            "currency": "USD",
            "stock": STOCK * variant["available"],
        }
        for item_id, variant in list_variants(store).items()
    ]
    lines = [
        {
            "order_id": order["order_id"],
            "customer_id": order["user_id"],
            "status": STATUS[order["status"]],
            "product_id": item["item_id"],
            "quantity": 1,
            "unit_price": item["price"],
            "currency": "USD",
            "ordered_at": today - timedelta(days=6),
            "delivered_at": today - timedelta(days=2) if order["status"] == "delivered" else None,
            "tracking_number": next((each["tracking_id"][0] for each in order["fulfillments"]), None),
            "shipping_address": format_address(order["address"]),
        }
        for order in orders
        for item in order["items"]
    ]
    for name, rows in (("customers", customers), ("products", products), ("orders", lines)):
        _write_csv(directory / f"{name}.csv", rows)
    return directory


def translate_call(name, given, store):
    """A call that Deskhand has no tool for stays as it is."""
    order = {"order_id": given.get("order_id")}
    match WRITES.get(name, name):
        case "initiate_return" as tool:
            return tool, order | {
                "reason": "changed_mind",
                "items": [{"product_id": each} for each in given["item_ids"]],
            }
        case "exchange_items" | "modify_order_items" as tool:
            pairs = zip(given["item_ids"], given["new_item_ids"], strict=False)
            swaps = [{"product_id": old, "new_product_id": new} for old, new in pairs]
            return tool, order | {"items" if tool == "exchange_items" else "swap": swaps}
        case "cancel_order" as tool:
            return tool, order | {"reason": given["reason"]}
        case "change_shipping_address" | "update_customer_address" as tool:
            same = {field: given[field] for field in ("address1", "address2", "city")}
            address = same | {"region": given["state"], "postal_code": given["zip"]}
            return tool, order | address if tool == "change_shipping_address" else address
        case "get_order_details":
            return "get_order_status", order
        case "get_user_details":
            return "get_customer_info", {}
        case "get_product_details" if product := store["products"].get(given["product_id"]):
            return "check_product_inventory", {"product_id": next(iter(product["variants"]))}
        case "transfer_to_human_agents":
            return "hand_off", {"reason": "transfer", "summary": given["summary"][:2000]}
    return name, given
