"""A typed tool definition, which provides the schema, validation and timeout."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

from pydantic import BaseModel, ConfigDict, ValidationError
from pydantic.json_schema import GenerateJsonSchema, JsonSchemaValue
from pydantic_core import core_schema

from agent.errors import ToolError
from agent.json_utils import Json
from agent.shop import Change
from agent.tools.coercion import coerce_arguments
from agent.tools.context import ToolContext
from config.errors import format_validation_error
from config.policy import Policy

READ_TIMEOUT_S = 5.0
WRITE_TIMEOUT_S = 20.0


class Arguments(BaseModel):
    model_config = ConfigDict(
        extra="forbid",
        coerce_numbers_to_str=True,
        str_strip_whitespace=True,
        str_max_length=2000,
        allow_inf_nan=False,
    )


class _CompactSchema(GenerateJsonSchema):
    """Omits titles and null branches, which cost tokens on every call and carry no information."""

    def field_title_should_be_set(self, schema: Any) -> bool:
        return False

    def nullable_schema(self, schema: core_schema.NullableSchema) -> JsonSchemaValue:
        return self.generate_inner(schema["schema"])

    def decimal_schema(self, schema: core_schema.DecimalSchema) -> JsonSchemaValue:
        return {"type": "number"}

    def default_schema(self, schema: core_schema.WithDefaultSchema) -> JsonSchemaValue:
        return self.generate_inner(schema["schema"])

    def model_schema(self, schema: core_schema.ModelSchema) -> JsonSchemaValue:
        return {key: value for key, value in super().model_schema(schema).items() if key != "title"}


@dataclass(frozen=True, kw_only=True)
class Tool:
    """Instantiated directly for control tools, which the loop handles itself."""

    name: str
    description: str
    arguments: type[BaseModel]
    timeout_s: float = READ_TIMEOUT_S
    custom: bool = False

    def get_schema(self) -> Json:
        schema = self.arguments.model_json_schema(schema_generator=_CompactSchema)
        return {"name": self.name, "description": self.description, "input_schema": schema}

    def normalise_arguments(self, arguments: object) -> Any:
        """Return valid `arguments` unchanged, so that they are never reinterpreted, and coerce invalid ones."""
        try:
            self.arguments.model_validate(arguments)
        except ValidationError:
            return coerce_arguments(arguments, self.get_schema()["input_schema"])
        return arguments

    def parse_arguments(self, arguments: object) -> Any:
        try:
            return self.arguments.model_validate(self.normalise_arguments(arguments))
        except ValidationError as error:
            raise ToolError("bad_arguments", format_validation_error(error)) from None


@dataclass(frozen=True, kw_only=True)
class ReadTool(Tool):
    run: Callable[[ToolContext, Any], Json]


@dataclass(frozen=True, kw_only=True)
class WriteTool(Tool):
    """`plan` checks policy on fresh data and has no side effects. By default the shop applies the change."""

    plan: Callable[[ToolContext, Any], Change]
    timeout_s: float = WRITE_TIMEOUT_S

    def apply_change(self, context: ToolContext, change: Change, key: str) -> Json:
        return context.shop.apply_change(change, key)

    def find_change(self, context: ToolContext, change: Change, key: str) -> Json | None:
        return context.shop.find_change(change, key)

    def is_idempotent(self, context: ToolContext) -> bool:
        return context.shop.is_idempotent


@dataclass(frozen=True, kw_only=True)
class BuiltInWrite(WriteTool):
    kind: str  # `Change.kind`, and the key of `policy.approvals.up_to`
    intents: tuple[str, ...]  # router intents that request this write
    secondary_intents: tuple[str, ...] = ()  # intents of other writes that also allow this one
    moves_money: bool = True
    has_personal_subject: bool = False  # erasing a customer deletes the stored change
    supersedes: Callable[[Change, Change], bool] | None = None  # whether a change replaces a waiting one
    is_enabled: Callable[[Policy], bool] = lambda _policy: True
    is_replaceable: bool = False  # a custom tool of the same name replaces it
