"""Fills a database by copying its orders, and its settled tickets back over the last 30 days."""

import math
import random

from sqlalchemy import text

from models.tables.base import UtcDateTime
from models.tables.shop import customers, order_lines, orders
from models.tables.tickets import entries, events, messages, model_calls, tickets, tool_calls

DAYS = 30
_WANTED = "SELECT id FROM tickets WHERE source = 'api' AND status IN ('answered', 'handed_off')"


def _list_ages(count):
    """Seconds, oldest first, and thicker by day than by night."""
    pick, hours = random.Random(1), range(DAYS * 24)
    weights = [1.3 + math.sin(hour / 24 * math.tau) for hour in hours]
    return sorted(int((hour + pick.random()) * 3600) + 60 for hour in pick.choices(hours, weights, k=count))[
        ::-1
    ]


def copy_orders(stack, total):
    """On Postgres. Each copy has customers of its own."""
    [(originals,)] = stack.run_sql(f"SELECT count(*) FROM {orders.name}")
    for table in (customers, orders, order_lines):
        names = [column.name for column in table.c]
        values = [f"{name} || '-' || n" if name in ("customer_id", "order_id") else name for name in names]
        stack.run_sql(
            f"INSERT INTO {table.name} ({', '.join(names)}) SELECT {', '.join(values)}"
            f" FROM generate_series(1, {math.ceil(total / originals)}) n, {table.name}"
        )


def copy_tickets(stack, total):
    """Each copy's ids are the original's plus a multiple of one stride."""
    on_postgres = stack.postgres is not None
    originals = [row.id for row in stack.run_sql(_WANTED)]
    tables = (tickets, messages, entries, tool_calls, model_calls, events)
    stride = 1 + max(
        stack.run_sql(f"SELECT max(id) FROM {each.name}")[0][0] or 0 for each in tables if "id" in each.c
    )
    earlier = (
        "{0} - n.age * interval '1 second'"
        if on_postgres
        else ("datetime(substr({0}, 1, 19), '-' || n.age || ' seconds') || substr({0}, 20)")
    )

    def build_expression(column):
        name = f'o."{column.name}"'
        if column.name in ("id", "ticket_id"):
            return f"{name} + n.copy * {stride}"
        if column.table is tickets and column.name in ("external_id", "customer_id"):
            return f"{name} || '-' || n.copy"
        return earlier.format(name) if isinstance(column.type, UtcDateTime) else name

    with stack.engine.begin() as connection:
        connection.execute(text("CREATE TEMPORARY TABLE copies (copy BIGINT, age INTEGER)"))
        ages = [
            {"copy": n, "age": age} for n, age in enumerate(_list_ages(math.ceil(total / len(originals))), 1)
        ]
        connection.execute(text("INSERT INTO copies VALUES (:copy, :age)"), ages)
        for table in tables:
            names = ", ".join(f'"{column.name}"' for column in table.c)
            owner = f"{'id' if table is tickets else 'ticket_id'} IN ({', '.join(map(str, originals))})"
            connection.execute(
                text(
                    f"INSERT INTO {table.name} ({names}) SELECT {', '.join(map(build_expression, table.c))}"
                    f" FROM copies n CROSS JOIN {table.name} o WHERE o.{owner} ORDER BY n.copy"
                )
            )
            if on_postgres and "id" in table.c:
                connection.execute(text(f"SELECT setval('{table.name}_id_seq', max(id)) FROM {table.name}"))
    if on_postgres:  # as autovacuum would have, while the rows came in
        with stack.engine.connect().execution_options(isolation_level="AUTOCOMMIT") as connection:
            connection.execute(text("VACUUM ANALYZE"))
