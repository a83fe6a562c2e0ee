"""A worker whose writes are accepted whoever holds the lease. It shows that the check can fail."""

from gevent import monkey

monkey.patch_all()

import runpy  # noqa: E402

from sqlalchemy import Integer, bindparam  # noqa: E402

from models.queue import leases  # noqa: E402

leases.build_fencing_condition = lambda table: (
    (table.c.id == bindparam("row_id")) & (bindparam("held_token", type_=Integer) > 0)
)
leases.Lease.is_current = lambda lease, row: row is not None
runpy.run_module("workers", run_name="__main__")
