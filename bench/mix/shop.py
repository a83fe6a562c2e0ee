"""A shop in which each ticket has a customer of its own, so that no two tickets meet."""

import csv
from dataclasses import dataclass
from datetime import date, timedelta

_KINDS = {
    "kitchen": "토스터/Toaster 머그컵/Mug 도마/Chopping-Board 냄비/Saucepan 밀폐용기/Food-Container",
    "home": "가습기/Humidifier 커튼/Curtains 쿠션/Cushion 선풍기/Fan 벽시계/Clock",
    "outdoor": "침낭/Sleeping-Bag 랜턴/Lantern 우산/Umbrella 돗자리/Picnic-Mat 아이스박스/Cooler",
    "clothing": "가디건/Cardigan 양말/Socks 장갑/Gloves 잠옷/Pyjamas 슬리퍼/Slippers",
}
_RANGES = ("루미/Lumi", "하루/Haru", "노바/Nova")
FAQ = """# Returns
Unused items can be returned within 14 days of delivery, and faulty ones within 90. Return shipping is yours
to pay unless the fault is ours.

# Refunds
Refunds reach the original payment method within 3 business days.

# Shipping cost and time
Shipping costs ₩3,000, and is free from ₩50,000. Parcels take 2 to 4 business days. We ship within Korea only.

# Payment
We take cards, bank transfers, KakaoPay and Naver Pay.

# Warranty
Electrical goods carry a warranty of one year.

# 반품과 교환
사용하지 않은 상품은 수령 후 14일, 불량 상품은 90일 이내에 반품하실 수 있습니다. 단순 변심이면 반품 배송비는 고객님 부담입니다.

# 환불
환불은 결제하신 수단으로 3영업일 이내에 처리됩니다.

# 배송비와 배송 기간
배송비는 3,000원이며 50,000원부터 무료입니다. 배송은 2~4영업일이 걸리고 국내로만 보내 드립니다.

# 결제 수단
카드, 계좌이체, 카카오페이, 네이버페이로 결제하실 수 있습니다.

# 품질 보증
전기 제품의 보증 기간은 1년입니다.
"""


@dataclass(frozen=True)
class Product:
    id: str
    category: str
    names: dict  # by language, as are `nouns`
    nouns: dict
    price: int
    stock: int


@dataclass(frozen=True)
class Order:
    id: str
    customer_id: str
    status: str
    products: tuple
    days_ago: int


def _by_language(pair):
    return dict(zip(("ko", "en"), pair.replace("-", " ").split("/"), strict=True))


def make_products(chance):
    products = []
    for category, kinds in _KINDS.items():
        for nouns in map(_by_language, kinds.split()):
            for brand in map(_by_language, _RANGES):
                names = {language: f"{brand[language]} {noun}" for language, noun in nouns.items()}
                price, stock = chance.randrange(9, 90) * 1000, chance.choice([0, 2, 14, 35, 80])
                products.append(Product(f"P{len(products) + 100}", category, names, nouns, price, stock))
    return products


def _order_rows(order, today):
    ordered = today - timedelta(days=order.days_ago)
    due, shipped = ordered + timedelta(days=3), order.status in ("shipping", "delivered")
    for product in order.products:
        yield {
            "order_id": order.id,
            "customer_id": order.customer_id,
            "status": order.status,
            "product_id": product.id,
            "quantity": 1,
            "unit_price": product.price,
            "currency": "KRW",
            "ordered_at": ordered,
            "delivered_at": due if order.status == "delivered" else "",
            "estimated_delivery": "" if order.status == "delivered" else due,
            "carrier": "Hanjin" if shipped else "",
            "tracking_number": f"5300987{order.id[4:]}" if shipped else "",
            "shipping_address": "서울특별시 마포구 예시로 12",
            "payment_method": "card",
            "shipping_fee": 3000,
        }


def write_shop(directory, products, orders):
    """The files that `deskhand shop import` reads."""
    customers = dict.fromkeys(order.customer_id for order in orders)
    tables = {
        "customers": [
            {"customer_id": each, "name": f"Customer {each}", "tier": "Standard"} for each in customers
        ],
        "products": [
            {
                "product_id": each.id,
                "name": f"{each.names['ko']} {each.names['en']}",
                "category": each.category,
                "description": f"매일 쓰기 좋은 {each.nouns['ko']}. {each.nouns['en']} for everyday use.",
                "price": each.price,
                "currency": "KRW",
                "stock": each.stock,
            }
            for each in products
        ],
        "orders": [row for order in orders for row in _order_rows(order, date.today())],
    }
    directory.mkdir(parents=True, exist_ok=True)
    (directory / "faq.md").write_text(FAQ, "utf-8")
    for name, rows in tables.items():
        with (directory / f"{name}.csv").open("w", encoding="utf-8", newline="") as file:
            writer = csv.DictWriter(file, rows[0])
            writer.writeheader()
            writer.writerows(rows)
