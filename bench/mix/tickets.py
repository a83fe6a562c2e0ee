"""`make_mix()` gives the same tickets every time: half Korean, in fixed shares, one in six with a typo."""

import random
import re
import tomllib
from dataclasses import dataclass
from pathlib import Path

from bench.mix.shop import Order, Product, make_products, write_shop

PERCENT = {
    "status_by_number": 20,
    "status": 20,
    "stock": 10,
    "search": 5,
    "similar": 5,
    "policy": 15,
    "return": 8,
    "cancel": 6,
    "address": 3,
    "several": 4,
    "dispute": 1,
    "human": 3,
}
_STATUS_FOR = {"return": "delivered", "several": "delivered", "cancel": "confirmed", "address": "confirmed"}
_WORDINGS = tomllib.loads(Path(__file__).with_name("wordings.toml").read_text("utf-8"))


@dataclass(frozen=True)
class Ticket:
    """`order` is the one that it is about, `other` a second, and `product` what it asks about."""

    id: str
    customer_id: str
    text: str
    language: str
    kind: str
    order: Order
    other: Order | None
    product: Product

    @property
    def writes(self):
        """The kind and order of each action that it should lead to."""
        kinds = {
            "return": "return",
            "several": "return",
            "cancel": "cancellation",
            "address": "address_change",
        }
        first = [(kinds[self.kind], self.order.id)] if self.kind in kinds else []
        return first + ([("cancellation", self.other.id)] if self.other else [])


@dataclass(frozen=True)
class Mix:
    tickets: list
    products: list
    orders: list

    def write_shop(self, directory):
        write_shop(directory, self.products, self.orders)


def _with_typo(wording, chance):
    """Swaps two letters of a word, or drops a Korean space."""
    places = [
        each.start() for each in re.finditer(r"(?<=[a-z])[a-z]{2}(?![a-z]*\})|(?<=[가-힣]) [가-힣]", wording)
    ]
    if not places:
        return wording
    at = chance.choice(places)
    return wording[:at] + (wording[at + 1] + wording[at]).strip() + wording[at + 2 :]


def _build_orders(number, kind, products, chance):
    """The order that the ticket is about, a second if it needs one, and up to three old ones."""
    status = _STATUS_FOR.get(kind) or chance.choice(["shipping", "shipping", "confirmed"])
    expected = [(status, 6 if status == "delivered" else chance.randint(1, 4))]
    expected += [("confirmed", 1)] * (kind == "several")
    expected += [("delivered", chance.randint(100, 300)) for _ in range(chance.randint(0, 3))]
    bought = iter(chance.sample(products, 2 * len(expected)))
    sizes = [1 if kind in _STATUS_FOR else chance.randint(1, 2) for _ in expected]
    return [
        Order(
            f"ORD-{10_000 + 5 * number + index}",
            f"C{number:04}",
            state,
            tuple(next(bought) for _ in range(size)),
            age,
        )
        for index, ((state, age), size) in enumerate(zip(expected, sizes, strict=True))
    ]


def make_mix(count=1000, seed=1):
    chance = random.Random(seed)
    products, tickets, orders = make_products(chance), [], []
    shares = [kind for kind, percent in PERCENT.items() for _ in range(percent)]
    drawn = [(shares[index * 100 // count], ("ko", "en")[index % 2]) for index in range(count)]
    chance.shuffle(drawn)
    for number, (kind, language) in enumerate(drawn):
        own, product, words = (
            _build_orders(number, kind, products, chance),
            chance.choice(products),
            _WORDINGS[language],
        )
        other, wording = own[1] if kind == "several" else None, chance.choice(words[kind])
        body = (_with_typo(wording, chance) if chance.random() < 1 / 6 else wording).format(
            order=own[0].id,
            other=other and other.id,
            item=own[0].products[0].names[language],
            product=product.names[language],
            noun=product.nouns[language].lower(),
        )
        text = chance.choice(words["opening"]) + body + chance.choice(words["closing"])
        tickets.append(
            Ticket(f"T{number:04}", own[0].customer_id, text, language, kind, own[0], other, product)
        )
        orders += own
    return Mix(tickets, products, orders)
