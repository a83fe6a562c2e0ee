"""One small shop, described once and loaded into each kind. Its ids have a form that all three accept."""

from dataclasses import dataclass, field
from datetime import UTC, datetime, timedelta
from itertools import count
from zoneinfo import ZoneInfo

from sqlalchemy import insert

from models.tables import catalogue, shop

SEOUL = ZoneInfo("Asia/Seoul")
STREET, FLAT, POSTAL_CODE = "마포구 예시로 12", "101동 202호", "04100"
NEW_ADDRESS = {
    "address1": "해운대구 보기길 34",
    "address2": "5층",
    "city": "부산광역시",
    "postal_code": "48094",
}
_numbers = count(1)


@dataclass(frozen=True)
class Item:
    id: str
    name: str
    size: str
    price: int
    stock: int = 10

    @property
    def parent(self):
        return self.id[:8]


SHIRT = Item("100000010001", "Shirt", "M", 20000)
LARGE_SHIRT = Item("100000010002", "Shirt", "L", 20000)
HUGE_SHIRT = Item("100000010003", "Shirt", "XXL", 24000)
SMALL_SHIRT = Item("100000010004", "Shirt", "S", 15000)
SOLD_OUT_SHIRT = Item("100000010005", "Shirt", "XS", 20000, stock=0)
MUG = Item("100000020001", "Mug", "one", 10000)
ITEMS = [SHIRT, LARGE_SHIRT, HUGE_SHIRT, SMALL_SHIRT, SOLD_OUT_SHIRT, MUG]


@dataclass(frozen=True)
class Person:
    id: str = field(default_factory=lambda: str(7000 + next(_numbers)))
    tier: str | None = None

    @property
    def email(self):
        return f"buyer{self.id}@example.com"

    @property
    def phone(self):
        return f"010-0000-{self.id}"


@dataclass(frozen=True)
class Purchase:
    """By default two shirts and a mug, 10% off, with 3,000 for shipping: 48,000 paid."""

    buyer: Person
    status: str
    lines: tuple = ((SHIRT, 2), (MUG, 1))
    percent_off: int = 10
    shipping_fee: int = 3000
    days_ago: int = 2
    dated: bool = True
    id: str = field(default_factory=lambda: f"20270104-{next(_numbers):07}")
    now: datetime = field(default_factory=lambda: datetime.now(UTC).replace(microsecond=0))

    def paid_for(self, item, quantity):
        return item.price * quantity * (100 - self.percent_off) // 100

    @property
    def discount(self):
        return sum(item.price * quantity - self.paid_for(item, quantity) for item, quantity in self.lines)

    @property
    def total(self):
        return sum(self.paid_for(*line) for line in self.lines) + self.shipping_fee

    @property
    def ordered_at(self):
        return self.now - timedelta(days=self.days_ago + 3)

    @property
    def delivered_at(self):
        return self.now - timedelta(days=self.days_ago) if self.status == "delivered" and self.dated else None

    @property
    def tracking_number(self):
        return "680012345671" if self.status in ("shipping", "delivered") else None


class ShopFixture:
    """What tests do to any kind of shop. Subclasses store people, items and purchases."""

    def create_person(self, **facts):
        person = Person(**facts)
        self.add_person(person)
        return person

    def create_purchase(self, status, buyer=None, **facts):
        purchase = Purchase(buyer or self.create_person(), status, **facts)
        self.add_purchase(purchase)
        return purchase


class BuiltIn(ShopFixture):
    def __init__(self, engine):
        self.engine = engine
        self._insert_row(shop.currencies, code="KRW")
        for item in ITEMS:
            self.add_item(item)

    def _insert_row(self, table, **values):
        with self.engine.begin() as connection:
            connection.execute(insert(table), values)

    def add_item(self, item, **facts):
        known = {"name": item.name, "price": item.price, "stock": item.stock, "parent_id": item.parent}
        self._insert_row(
            catalogue.products,
            product_id=item.id,
            currency="KRW",
            options=f"size: {item.size}",
            **known | facts,
        )

    def add_person(self, person):
        self._insert_row(
            shop.customers, customer_id=person.id, email=person.email, phone=person.phone, tier=person.tier
        )

    def add_purchase(self, purchase):
        def local(timestamp):
            return timestamp and timestamp.astimezone(SEOUL).replace(tzinfo=None)

        self._insert_row(
            shop.orders,
            order_id=purchase.id,
            customer_id=purchase.buyer.id,
            status=purchase.status,
            currency="KRW",
            ordered_at=local(purchase.ordered_at),
            delivered_at=local(purchase.delivered_at),
            tracking_number=purchase.tracking_number,
            shipping_address=f"서울특별시 {STREET} {FLAT}",
            discount=purchase.discount,
            shipping_fee=purchase.shipping_fee,
            total_paid=purchase.total,
        )
        for position, (item, quantity) in enumerate(purchase.lines):
            line = {"product_id": item.id, "quantity": quantity, "unit_price": item.price}
            self._insert_row(shop.order_lines, order_id=purchase.id, position=position, **line)
