"""Every table. Importing the package fills `metadata`, which the migrations are compared with."""

from importlib import import_module
from pkgutil import iter_modules

from models.tables.base import metadata

for _module in iter_modules(__path__):
    import_module(f"{__name__}.{_module.name}")

__all__ = ["metadata"]
