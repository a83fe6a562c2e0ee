"""`[helpdesks]`: the connected helpdesks, and how replies are posted to them."""

from functools import cached_property
from typing import Annotated, Literal

from pydantic import AfterValidator, Field, PositiveFloat, PositiveInt, SecretStr, StringConstraints

from config.channel import ChannelSettings
from config.email import EmailSettings
from config.section import Section

BaseUrl = Annotated[
    str, StringConstraints(pattern=r"^https?://[^\s/]\S*$"), AfterValidator(lambda url: url.rstrip("/"))
]
Number = Annotated[str, StringConstraints(pattern=r"^[0-9]+$")]
Secret = Annotated[SecretStr, Field(min_length=1)]
Managers = Annotated[str, AfterValidator(lambda ids: "".join(ids.split()))]


class HelpdeskSettings(ChannelSettings):
    """The settings of a helpdesk with an HTTP API."""

    base_url: BaseUrl
    webhook_secret: Secret
    assignment_takes: bool = True
    agent_id: str | None = None
    photo_hosts: tuple[str, ...] = ()
    requests_per_minute: PositiveInt


class Zendesk(HelpdeskSettings):
    team: Number | None = None
    teams: dict[str, Number] = Field(default_factory=dict)
    client_id: str
    client_secret: Secret
    requests_per_minute: PositiveInt = 200
    updates_per_minute: PositiveInt = 100
    pull_every_s: PositiveFloat = 60


class Chatwoot(HelpdeskSettings):
    team: Number | None = None
    teams: dict[str, Number] = Field(default_factory=dict)
    account_id: PositiveInt
    api_token: Secret
    identity_secret: Annotated[SecretStr, Field(min_length=32)] | None = None
    status: Literal["pending", "open"] = "pending"
    inbox_ids: frozenset[int] | None = None
    requests_per_minute: PositiveInt = 3000


class ChannelTalk(HelpdeskSettings):
    base_url: BaseUrl = "https://api.channel.io"
    team: Managers | None = None
    teams: dict[str, Managers] = Field(default_factory=dict)
    access_key: Secret
    access_secret: Secret
    bot_name: str = "Deskhand"
    member_hash: bool = False
    notes_language: Literal["en", "ko"] = "ko"
    requests_per_minute: PositiveInt = 600


class Helpdesks(Section):
    zendesk: Zendesk | None = None
    chatwoot: Chatwoot | None = None
    channeltalk: ChannelTalk | None = None
    email: EmailSettings | None = None

    @cached_property
    def connected(self) -> dict[str, ChannelSettings]:
        """The configured helpdesks by name, which is also the `source` of their tickets."""
        return {
            name: helpdesk_settings
            for name in type(self).model_fields
            if (helpdesk_settings := getattr(self, name))
        }
