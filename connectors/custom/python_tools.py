"""Custom tools that are functions in a Python file."""

import asyncio
import inspect
import sys
from functools import cache
from importlib.machinery import SourceFileLoader
from pathlib import Path
from types import ModuleType
from typing import Any

from pydantic import PydanticUserError, create_model

from agent.json_utils import Json
from agent.tools.context import ToolContext
from agent.tools.definition import Arguments
from config.errors import ConfigError
from config.tools import PythonTool
from connectors.custom.adapter import CustomTool, get_injections


@cache
def _load_module(file: Path) -> ModuleType:
    """Import `file` under a unique name, because it may be called `config.py` or `tasks.py`."""
    module = ModuleType(f"shop_tools_{len(sys.modules)}")
    module.__file__ = str(file)
    sys.modules[module.__name__] = module
    sys.path.append(str(file.parent))
    try:
        SourceFileLoader(module.__name__, str(file)).exec_module(module)
    except Exception as error:
        raise ConfigError(f"Cannot load the tools in {file}: {type(error).__name__}: {error}") from None
    return module


def create_python_tool(name: str, declared: PythonTool) -> CustomTool:
    function = getattr(_load_module(declared.file.resolve()), name, None)
    if not callable(function) or not function.__doc__:
        raise ConfigError(f"{declared.file} needs a function named {name}, with a docstring for the model.")
    try:
        parameters = inspect.signature(function, eval_str=True).parameters
        inject = get_injections(parameters, declared)
        fields: dict[str, Any] = {
            field: (
                str if each.annotation is each.empty else each.annotation,
                ... if each.default is each.empty else each.default,
            )
            for field, each in parameters.items()
            if field not in inject
        }
        arguments = create_model(name, __base__=Arguments, **fields)
        arguments.model_json_schema()
    except (NameError, PydanticUserError) as error:
        raise ConfigError(f"Tool {name}: its parameters need types that JSON can hold. {error}") from None
    if unknown := inject.keys() - parameters.keys():
        raise ConfigError(f"Tool {name} has no parameter {min(unknown)!r} to inject into.")

    def call_function(_context: ToolContext, values: Json, _key: str | None) -> object:
        typed = arguments.model_validate({field: values[field] for field in values.keys() - inject.keys()})
        returned = function(**values | dict(typed))
        return asyncio.run(returned) if inspect.iscoroutine(returned) else returned

    return CustomTool(name, inspect.cleandoc(function.__doc__), arguments, declared, inject, call_function)
