"""The settings of any channel that tickets come from and replies go to."""

import hashlib
from collections.abc import Set
from typing import Annotated, Literal

from pydantic import AfterValidator, Field, PositiveFloat

from config.routing import SHIPPED_MODEL
from config.section import Section
from config.webhooks import RETRY_S


def _validate_intent(name: str) -> str:
    known = sorted(path.stem for path in SHIPPED_MODEL.parent.glob("examples/en/*.txt"))
    if name not in known:
        raise ValueError(f"no intent is named {name!r} ({', '.join(known)})")
    return name


class ChannelSettings(Section):
    """The settings that helpdesks and the mailbox share."""

    mode: Literal["draft", "auto"] = "draft"
    auto_intents: frozenset[Annotated[str, AfterValidator(_validate_intent)]] | None = None
    auto_share: float = Field(default=1, ge=0, le=1)
    team: str | None = None
    teams: dict[str, str] = Field(default_factory=dict)
    hand_off_tag: str = Field(default="deskhand-handoff", pattern=r"^[\w-]+$")
    notes_language: Literal["en", "ko"] = "en"
    pull_every_s: PositiveFloat = 15
    timeout_s: PositiveFloat = 20
    settle_s: PositiveFloat = 10
    retry_s: tuple[PositiveFloat, ...] = RETRY_S

    def is_auto(self, ticket_id: str, intents: Set[str]) -> bool:
        """Return whether replies are sent automatically.

        The id's hash is fixed, so raising `auto_share` only adds tickets.
        """
        hash_fraction = int.from_bytes(hashlib.sha256(ticket_id.encode()).digest()[:4]) / 2**32
        is_allowed = self.auto_intents is None or intents <= self.auto_intents
        return self.mode == "auto" and is_allowed and hash_fraction < self.auto_share

    def get_team(self, reason: str, intent: str | None) -> str | None:
        return self.teams.get(reason) or self.teams.get(intent or "") or self.team
