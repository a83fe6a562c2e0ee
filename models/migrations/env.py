from typing import Any, Literal

from alembic import context

from models.tables import metadata
from models.tables.base import UtcDateTime


def _render_item(kind: str, item: Any, _context: object) -> str | Literal[False]:
    """Render custom types as SQLAlchemy's, so that a migration does not depend on application code."""
    return "sa.DateTime(timezone=True)" if kind == "type" and isinstance(item, UtcDateTime) else False


context.configure(
    connection=context.config.attributes["connection"],
    target_metadata=metadata,
    render_item=_render_item,
)
context.run_migrations()
