"""The built-in writes. Each module of this package defines one, as `TOOL`, and is discovered here."""

from importlib import import_module
from pkgutil import iter_modules

from agent.tools.definition import BuiltInWrite

WRITES: tuple[BuiltInWrite, ...] = tuple(
    import_module(f"{__name__}.{module.name}").TOOL for module in iter_modules(__path__)
)
WRITES_BY_KIND = {tool.kind: tool for tool in WRITES}
# The tools that a request with each intent allows. The first is the one that it names.
TOOLS_BY_INTENT = {
    intent: (tool.name, *(other.name for other in WRITES if intent in other.secondary_intents))
    for tool in WRITES
    for intent in tool.intents
}
