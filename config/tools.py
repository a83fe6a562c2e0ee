"""`[tools]`: the built-in tools on offer, timeouts, and custom tools."""

from pathlib import Path
from typing import Annotated, Literal, Self

from pydantic import Field, PositiveFloat, SecretStr, StringConstraints, field_validator, model_validator

from config.section import Section

ToolName = Annotated[str, StringConstraints(pattern=r"^[a-zA-Z0-9_-]{1,64}$")]
McpToolName = Annotated[str, StringConstraints(min_length=1, max_length=128)]
Url = Annotated[str, StringConstraints(pattern=r"^https?://")]


class CustomToolSettings(Section):
    """The settings that every kind of custom tool has."""

    read_only: bool = False
    idempotent: bool = False
    inject: dict[str, str] = Field(default_factory=dict)
    # The argument that holds the amount paid out, or false if none does. Unset, the write always waits.
    amount_argument: Literal[False] | str | None = None
    amount_unit: Literal["major", "minor"] = "major"

    @field_validator("amount_argument", mode="before")
    @classmethod
    def _parse_false(cls, value: object) -> object:
        """Environment variables have no boolean type."""
        return False if value == "false" else value


class Parameter(Section):
    type: Literal["string", "integer", "number", "boolean"] = "string"
    description: str = ""
    required: bool = True


class HttpTool(CustomToolSettings):
    description: str
    url: Url
    token: SecretStr | None = None
    parameters: dict[str, Parameter] = Field(default_factory=dict)
    lookup_url: Url | None = None


class PythonTool(CustomToolSettings):
    file: Path


class McpTool(CustomToolSettings):
    name: ToolName | None = None  # the name that the model, the policy and `timeout_s` use


class McpServer(Section):
    url: Url | None = None
    token: SecretStr | None = None
    command: list[str] = Field(default_factory=list)
    env: dict[str, SecretStr] = Field(default_factory=dict)
    tools: dict[McpToolName, McpTool] = Field(min_length=1)

    @model_validator(mode="after")
    def _validate_transport(self) -> Self:
        if bool(self.url) == bool(self.command):
            raise ValueError("give either `url` or `command`")
        return self


class Tools(Section):
    built_in: list[ToolName] | None = None
    timeout_s: dict[ToolName, PositiveFloat] = Field(default_factory=dict)
    http: dict[ToolName, HttpTool] = Field(default_factory=dict)
    python: dict[ToolName, PythonTool] = Field(default_factory=dict)
    mcp: dict[ToolName, McpServer] = Field(default_factory=dict)
