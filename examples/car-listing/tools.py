"""The tools of a used-car marketplace. Nothing here imports Deskhand."""

import base64
import csv
import json
import statistics
from datetime import date
from pathlib import Path

HERE = Path(__file__).parent
PHOTOS_NEEDED = 2
MAX_KM_A_YEAR = 80_000
LOSS_PER_10_000_KM = 0.02


def describe_car(make: str, model: str, year: int, photos: list[str]) -> dict:
    """Record which car is for sale. Call it once the seller has sent photos."""
    if len(photos) < PHOTOS_NEEDED:
        return {"error": f"Ask for at least {PHOTOS_NEEDED} photos of the car."}
    return {"make": make, "model": model, "year": year, "photo_count": len(photos)}


def record_odometer(km: int, year: int) -> dict:
    """Record the distance that you read on the seller's photo of the odometer."""
    if not 0 <= km <= (date.today().year - year + 1) * MAX_KM_A_YEAR:
        return {"error": "That is not plausible for the car's age. Ask for a clearer photo."}
    return {"km": km}


def market_price(make: str, model: str, year: int, km: int) -> dict:
    """What cars like this one have sold for, adjusted to its distance."""
    with (HERE / "sales.csv").open(encoding="utf-8") as file:
        prices = [
            int(sale["price"]) * (1 - LOSS_PER_10_000_KM) ** ((km - int(sale["km"])) / 10_000)
            for sale in csv.DictReader(file)
            if (sale["make"], sale["model"], int(sale["year"])) == (make.lower(), model.lower(), year)
        ]
    if not prices:
        return {"error": "No such car has been sold here. Hand off for a valuation."}
    return {"price": f"{round(statistics.median(prices), -4):.0f} KRW", "sales_compared": len(prices)}


def publish_listing(
    asking_price_krw: int,
    make: str,
    model: str,
    year: int,
    km: int,
    photos: list[str],
    customer_id: str,
    idempotency_key: str,
) -> dict:
    """Publish the car at the price that the seller has agreed to. Staff approve it first."""
    directory = HERE / "listings" / idempotency_key  # a second try writes the same files again
    directory.mkdir(parents=True, exist_ok=True)
    for number, photo in enumerate(photos, 1):
        (directory / f"{number}.jpg").write_bytes(base64.b64decode(photo))
    listing = {"seller": customer_id, "car": f"{year} {make} {model}", "km": km, "price": asking_price_krw}
    (directory / "listing.json").write_text(json.dumps(listing))
    return {"published": listing["car"], "price": f"{asking_price_krw} KRW"}
