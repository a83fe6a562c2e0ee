"""`[routing]`: which tier gets which kind of ticket."""

from pathlib import Path
from typing import Literal

from pydantic import Field, FilePath

from config.section import Section

TaskType = Literal["lookup", "chat", "reasoning", "verify", "batch", "human"]
DIRECT = "direct"
SHIPPED_MODEL = Path(__file__).parent / "router" / "model.npz"
CUSTOM_MODEL = Path("router.npz")


def _get_default_model() -> Path:
    return CUSTOM_MODEL.absolute() if CUSTOM_MODEL.exists() else SHIPPED_MODEL


class Routing(Section):
    routes: dict[Literal["lookup", "chat", "reasoning", "verify", "batch"], str]
    pin: str | None = None
    prefetch: bool = True
    model: FilePath = Field(default_factory=_get_default_model)
    long_conversation: int = Field(default=8, ge=2)
