"""`[providers]` and `[tiers]`: model endpoints, and the models to use."""

from typing import Any, Literal
from urllib.parse import urlsplit

from pydantic import Field, PositiveFloat, PositiveInt, SecretStr, model_validator

from config.section import Section

OLLAMA_PORT = 11434


class Provider(Section):
    api: Literal["anthropic", "openai", "deepseek", "gemini", "local"] = "openai"
    base_url: str = Field(pattern=r"^https?://")
    api_key: SecretStr | None = None
    cache_breakpoint: bool | None = None  # unset: only for GPT-5.6 and later at OpenAI's own host
    requests_per_minute: PositiveInt | None = None
    tokens_per_minute: PositiveInt | None = None
    output_tokens_per_minute: PositiveInt | None = None
    breaker_failures: PositiveInt = 5
    breaker_pause_s: PositiveFloat = 5

    @model_validator(mode="before")
    @classmethod
    def _default_to_local_api(cls, values: Any) -> Any:
        if isinstance(values, dict) and urlsplit(str(values.get("base_url"))).port == OLLAMA_PORT:
            return {"api": "local"} | values
        return values


class Tier(Section):
    provider: str
    model: str
    writes: bool = False
    sees_images: bool = False
    max_tokens: PositiveInt = 16384
    params: dict[str, Any] = Field(default_factory=dict)
    stand_ins: list[str] = Field(default_factory=list)
    escalates_to: str | None = None
