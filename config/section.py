"""The base class of settings sections."""

from pydantic import BaseModel, ConfigDict


class Section(BaseModel):
    """A table of `deskhand.toml`. A misspelt key is an error, not a silent default."""

    model_config = ConfigDict(extra="forbid", frozen=True, allow_inf_nan=False, coerce_numbers_to_str=True)
