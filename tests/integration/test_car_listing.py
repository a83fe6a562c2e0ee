"""`examples/car-listing`, over several turns."""

import json
import shutil

from tests.support.pictures import build_attachment, create_picture
from tests.support.scripts import ModelTurn, call_tool
from tests.support.stack import ROOT


def list_images(model_input):
    blocks = [
        block for each in model_input.body["messages"] for block in each["content"] if isinstance(block, dict)
    ]
    return sum(block["type"] == "image" for block in blocks)


def test_a_car_is_listed_from_photos_with_approval(new_stack, model):
    model.add_script(
        "sell my",
        call_tool("market_price"),
        call_tool("describe_car", make="Hyundai", model="Avante", year="2021"),
        "Thank you. Please send a photo of the odometer.",
        call_tool("record_odometer", km=52000),
        call_tool("market_price"),
        lambda model_input: ModelTurn(
            f"Cars like yours sell for {model_input.get_result('market_price')['price']}. Your price?"
        ),
        call_tool("publish_listing", asking_price_krw=16_500_000),
        "Staff will review your listing.",
        "Your car is listed.",
    )
    with new_stack("embedded", model.env(), sample=False) as stack:
        shutil.copytree(ROOT / "examples/car-listing", stack.directory, dirs_exist_ok=True)
        stack.run_command("shop", "import", "shop")
        stack.start_roles("custom")
        photos = [build_attachment("red"), build_attachment("blue")]
        first = stack.run_ticket("I want to sell my 2021 Hyundai Avante", "S1", "car", attachments=photos)
        assert first["tool_calls"][0]["result"]["message"].startswith("Call describe_car first")
        (stack.directory / "km.png").write_bytes(create_picture("black"))
        second = stack.run_command(
            "ask", "The odometer", "--customer", "S1", "--ticket", "car", "--photo", "km.png"
        )
        assert "16100000 KRW" in second.stdout
        assert list_images(model.seen[-1]) == 3
        assert stack.run_ticket("List it at 16,500,000 won", "S1", "car")["status"] == "awaiting_approval"
        assert not (stack.directory / "listings").exists()
        stack.run_command("actions", "approve", 1)
        assert stack.wait_for_ticket("car")["status"] == "answered"

        (listing,) = (stack.directory / "listings").iterdir()
        assert len(list(listing.glob("*.jpg"))) == 3
        assert json.loads((listing / "listing.json").read_text()) == {
            "seller": "S1",
            "car": "2021 Hyundai Avante",
            "km": 52000,
            "price": 16_500_000,
        }
    asked_for = {tool["name"]: tool["input_schema"]["properties"] for tool in model.seen[-1].body["tools"]}
    assert list(asked_for["publish_listing"]) == ["asking_price_krw"]
    assert "get_order_status" not in asked_for
    assert "used car" in str(model.seen[-1].body["system"])
    assert model.rejections == []
