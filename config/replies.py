"""`[replies]`: the system prompt, and what a reply may contain."""

from functools import cached_property
from pathlib import Path
from typing import Annotated, Self

from pydantic import Field, StringConstraints, field_validator, model_validator

from config.section import Section
from config.templates import REFERENCE_LANGUAGE, list_notice_languages

Host = Annotated[str, StringConstraints(pattern=r"^[\w-]+(\.[\w-]+)+$", to_lower=True)]


class Replies(Section):
    prompt_file: Path | None = None
    instructions: str = ""
    fallback_language: str = REFERENCE_LANGUAGE
    link_hosts: list[Host] = Field(default_factory=list)

    @cached_property
    def custom_prompt(self) -> str:
        return self.prompt_file.read_text("utf-8-sig") if self.prompt_file else ""

    @field_validator("fallback_language")
    @classmethod
    def _check_fallback_language(cls, language: str) -> str:
        if language not in (available := list_notice_languages()):
            raise ValueError(
                f"{language!r} lacks notices in config/wording; use one of {', '.join(available)}"
            )
        return language

    @model_validator(mode="after")
    def _read_prompt(self) -> Self:
        try:
            if self.prompt_file and not self.custom_prompt.strip():
                raise ValueError(f"prompt_file {self.prompt_file} is empty")
        except (OSError, UnicodeError) as error:
            raise ValueError(f"prompt_file {self.prompt_file} cannot be read as UTF-8: {error}") from None
        return self
