"""What all shops share: the local catalogue, recorded payouts, and the limit on guest attempts."""

import hashlib
from abc import ABC, abstractmethod
from base64 import b32encode
from datetime import datetime

from agent.contacts import is_same_contact
from agent.json_utils import Json
from agent.money import Money
from agent.shop import Change, GuestAttemptsExceededError, Order, ProductSource
from config.shop import ShopSettings
from connectors.shops.builtin.catalogue import Catalogue
from models.actions import repository as actions
from models.db.engine import Database
from models.shop import guest_attempts


def list_id_variants(order_id: str) -> list[str]:
    """Return the spellings of `order_id` to try, most likely first."""
    bare = order_id.lstrip("#")
    return [order_id, bare, bare.upper(), f"#{bare.upper()}"]


def build_receipt(change: Change, key: str) -> Json:
    """Derive a coupon's code from the random `key`, so that a retry returns the same code."""
    if not change.coupon:
        return {}
    return {"coupon_code": b32encode(hashlib.sha256(key.encode()).digest()).decode()[:12]}


class BaseShop(Catalogue, ABC):
    def __init__(
        self, database: Database, settings: ShopSettings, source: ProductSource | None = None
    ) -> None:
        super().__init__(database, source=source)
        self.settings = settings

    def list_id_forms(self, customer_id: str) -> list[str]:
        return [customer_id]

    def sum_custom_payouts(self, order_id: str) -> int:
        with self.database.autocommit() as tx:
            return actions.sum_custom_payouts(tx, order_id)

    def list_coupons(self, customer_id: str, since: datetime, except_order_id: str) -> list[Money]:
        with self.database.autocommit() as tx:
            changes = actions.list_active_coupons(tx, customer_id, since)
        return [each.coupon for each in changes if each.coupon and each.order_id != except_order_id]

    @abstractmethod
    def find_any_order(self, order_id: str) -> Order | None:
        """Return the order with its `contacts`, whoever owns it. The caller must check ownership."""

    def find_guest_order(self, order_id: str, contact: str, ticket_id: int) -> Order | None:
        with self.database.autocommit() as tx:
            attempt_id = guest_attempts.record_attempt(tx, ticket_id, order_id, contact, self.settings)
        if attempt_id is None:
            raise GuestAttemptsExceededError
        order = self.find_any_order(order_id)
        if order is None or not any(is_same_contact(contact, known) for known in order.contacts):
            return None
        with self.database.autocommit() as tx:
            guest_attempts.delete_attempt(tx, attempt_id)
        return order
