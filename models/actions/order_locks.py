"""Serialises the actions on an order, because hosted shops have no conditional writes.

An action holds the lock from before its last policy check until its outcome is known. The lock is tied to the
action's status, so a crash cannot leave an order locked.
"""

from sqlalchemy import delete, select, update

from models.db.engine import AnyRow, Transaction
from models.tables.actions import order_locks
from models.tables.tickets import actions

_HOLDING = ("running", "unknown")


def try_acquire_order_lock(tx: Transaction, action: AnyRow) -> str | None:
    """Lock `action.order_id`. Return None on success, else the status of the action that holds it."""
    this_order = order_locks.c.order_id == action.order_id
    lock_row = {"order_id": action.order_id, "action_id": action.id}
    locked = tx.build_upsert(order_locks).on_conflict_do_update(
        index_elements=["order_id"], set_={"action_id": order_locks.c.action_id}
    )
    holder = tx.execute(locked.returning(order_locks.c.action_id), lock_row).scalar_one()
    if holder == action.id:
        return None
    status = tx.execute(select(actions.c.status).where(actions.c.id == holder)).scalar()
    if status in _HOLDING:
        return str(status)
    tx.execute(update(order_locks).where(this_order).values(action_id=action.id))
    return None


def release_order_lock(tx: Transaction, action_id: int) -> None:
    """Release the lock of an action that has written nothing and is not finishing now."""
    tx.execute(delete(order_locks).where(order_locks.c.action_id == action_id))
