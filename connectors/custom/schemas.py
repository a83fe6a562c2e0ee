"""Validates tool arguments against a JSON Schema, with the same coercion as built-in tools."""

from collections.abc import Collection
from typing import Any, Self

from jsonschema import Draft202012Validator
from jsonschema.exceptions import best_match
from pydantic import BaseModel, Field, create_model, model_validator
from referencing import Registry

from agent.json_utils import Json
from agent.tools.definition import Arguments

_SCALARS = {"string": str, "integer": int, "number": float, "boolean": bool}


def create_arguments_model(name: str, schema: Json, without: Collection[str]) -> type[BaseModel]:
    properties = {field: each for field, each in schema.get("properties", {}).items() if field not in without}
    required = [field for field in schema.get("required", ()) if field not in without]
    shown = {"type": "object", "properties": properties, "required": required, "additionalProperties": False}
    shown |= {key: schema[key] for key in ("$defs", "definitions") if key in schema}
    validator = Draft202012Validator(shown, registry=Registry())  # an empty registry fetches no remote $ref

    class Checked(Arguments):
        @model_validator(mode="after")
        def _validate_schema(self) -> Self:
            given = self.model_dump(by_alias=True, exclude_none=True)
            if error := best_match(validator.iter_errors(given)):
                raise ValueError(f"{'.'.join(map(str, error.absolute_path))}: {error.message[:200]}")
            return self

        @classmethod
        def model_json_schema(cls, *_: Any, **__: Any) -> Json:
            return shown

    # Aliases allow names that a model's field cannot have.
    fields: dict[str, Any] = {
        f"field_{index}": (_get_scalar_type(each) | None, Field(None, alias=field))
        for index, (field, each) in enumerate(properties.items())
    }
    return create_model(name, __base__=Checked, **fields)


def _get_scalar_type(schema: object) -> Any:
    """Return the type to coerce to, so that "5" becomes 5, or `Any`."""
    options = schema.get("anyOf", [schema]) if isinstance(schema, dict) else []
    kinds = [str(option.get("type")) for option in options if option.get("type") != "null"]
    return _SCALARS.get(kinds[0], Any) if len(kinds) == 1 else Any
