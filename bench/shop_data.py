"""A throwaway built-in shop, filled by the product's own import and asked through its own tools."""

import csv
import os
import tempfile
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path

from agent.json_utils import Json
from config.settings import get_settings
from connectors.shops.builtin.importer import import_shop
from models.db.migrate import migrate_database
from services import dependencies
from web.tools import call_read_tool


def write_csv(path: Path, header: str, rows: Iterable[Sequence[object]]) -> Path:
    with path.open("w", newline="", encoding="utf-8") as file:
        csv.writer(file).writerow(header.split(","))
        csv.writer(file).writerows(rows)
    return path


@contextmanager
def open_temporary_shop() -> Iterator[Path]:
    """Yields a directory for its files. The operator's own settings and database are never used."""
    with tempfile.TemporaryDirectory() as directory:
        for name in list(os.environ):
            if name.startswith(("DESKHAND_", "ANTHROPIC_", "OPENAI_", "DEEPSEEK_")):
                del os.environ[name]
        os.environ["DESKHAND_HOME"] = f"{directory}/home"
        os.environ["DESKHAND_SHOP__CURRENCY"] = "USD"
        before = Path.cwd()
        os.chdir(directory)
        try:
            migrate_database(dependencies.get_database())
            yield Path(directory)
        finally:
            os.chdir(before)


def import_files(*paths: Path) -> None:
    import_shop(paths, dependencies.get_database(), get_settings())


def search_product_ids(tool: str, arguments: Json) -> list[str]:
    return [product["product_id"] for product in call_read_tool(tool, arguments).content["products"]]
