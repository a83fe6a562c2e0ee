"""Renames tables, columns and one key of `tickets.run`."""

import sqlalchemy as sa
from alembic import op

revision = "0003"
down_revision = "0002"

TABLES = {
    "backlog_nights": "backlog_scheduled_runs",
    "guest_tries": "guest_attempts",
    "order_turns": "order_locks",
    "shop_companions": "shop_co_purchases",
    "shop_stamps": "shop_catalogue_versions",
    "spending_holds": "budget_reservations",
    "tallies": "counters",
    "tally_marks": "counter_checkpoints",
}
WORK_TABLES = ("tickets", "tool_calls", "outbox", "threads", "batches")
COLUMNS = (
    *((table, "fence", "fencing_token") for table in WORK_TABLES),
    ("batches", "strangers", "excluded_batch_ids"),
    ("backlog_rows", "held_at_entry", "deferred_at_entry"),
    ("shop_catalogue_versions", "stamp", "version"),
)
INDEXES = (("guest_tries", "order_number"), ("guest_tries", "ticket_id"), ("order_turns", "action_id"))
FOREIGN_KEYS = (("guest_tries", "ticket_id"), ("order_turns", "action_id"))
BATCH_SIZE = 1000


def upgrade() -> None:
    for old, new in TABLES.items():
        op.rename_table(old, new)
    for table, old, new in COLUMNS:
        op.execute(f"ALTER TABLE {table} RENAME COLUMN {old} TO {new}")
    for old, column in INDEXES:
        op.drop_index(f"ix_{old}_{column}", TABLES[old])
        op.create_index(f"ix_{TABLES[old]}_{column}", TABLES[old], [column])
    if op.get_bind().dialect.name == "postgresql":  # SQLite cannot rename a constraint
        _rename_constraints()
    _rename_run_key("sure", "is_confident")


def _rename_constraints() -> None:
    for old, new in TABLES.items():
        op.execute(f"ALTER TABLE {new} RENAME CONSTRAINT pk_{old} TO pk_{new}")
    for old, column in FOREIGN_KEYS:
        new = TABLES[old]
        op.execute(f"ALTER TABLE {new} RENAME CONSTRAINT fk_{old}_{column} TO fk_{new}_{column}")


def _rename_run_key(old: str, new: str) -> None:
    tickets = sa.table("tickets", sa.column("id"), sa.column("run", sa.JSON()))
    has_key = sa.cast(tickets.c.run, sa.Text()).contains(f'"{old}"')
    update = sa.update(tickets).where(tickets.c.id == sa.bindparam("ticket_id"))
    connection, last_id = op.get_bind(), 0
    while rows := connection.execute(
        sa.select(tickets).where(tickets.c.id > last_id, has_key).order_by(tickets.c.id).limit(BATCH_SIZE)
    ).all():
        renamed = [
            {
                "ticket_id": row.id,
                "run": {new if key == old else key: value for key, value in row.run.items()},
            }
            for row in rows
        ]
        connection.execute(update, renamed)
        last_id = rows[-1].id
