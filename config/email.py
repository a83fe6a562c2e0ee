"""`[helpdesks.email]`: a mailbox that is read over IMAP and answered over SMTP."""

from dataclasses import dataclass, field
from ipaddress import ip_address
from typing import Annotated, Self
from urllib.parse import unquote, urlsplit

from pydantic import (
    Field,
    FilePath,
    PositiveInt,
    SecretStr,
    StringConstraints,
    field_validator,
    model_validator,
)

from config.channel import ChannelSettings
from config.limits import MIB
from config.section import Section

_DEFAULT_PORTS = {"imap": 143, "imaps": 993, "smtp": 587, "smtps": 465}
Keyword = Annotated[str, StringConstraints(pattern=r"^[A-Za-z0-9_-]+$")]


@dataclass(frozen=True, slots=True)
class MailServer:
    host: str
    port: int
    has_implicit_tls: bool
    user: str
    password: str = field(repr=False)


def is_loopback(host: str) -> bool:
    try:
        return ip_address(host).is_loopback
    except ValueError:
        return host == "localhost"


def parse_server_url(url: SecretStr, protocol: str) -> MailServer:
    """Raise `ValueError` unless the scheme is `protocol` or its TLS form. The error never quotes `url`."""
    expected = f"expected {protocol}s://user:password@host[:port] or {protocol}://…, with any / ? # % in the password percent-encoded"
    try:
        parts = urlsplit(url.get_secret_value())
        port = parts.port
    except ValueError:
        raise ValueError(expected) from None
    has_suffix = parts.path.strip("/") or parts.query or parts.fragment
    if parts.scheme not in (protocol, f"{protocol}s") or not parts.hostname or has_suffix:
        raise ValueError(expected)
    user, password = unquote(parts.username or ""), unquote(parts.password or "")
    if not (user + password).isascii() or not (user + password).isprintable():
        raise ValueError("the user and the password must be printable ASCII")
    return MailServer(
        parts.hostname, port or _DEFAULT_PORTS[parts.scheme], parts.scheme != protocol, user, password
    )


class OAuthSettings(Section):
    """The refresh-token grant if `refresh_token` is set, else the client-credentials grant."""

    token_url: str
    client_id: str
    client_secret: SecretStr | None = None
    refresh_token: SecretStr | None = None
    scope: str | None = None

    @field_validator("token_url")
    @classmethod
    def _require_tls(cls, url: str) -> str:
        parts = urlsplit(url)
        if not parts.hostname or not (
            parts.scheme == "https" or (parts.scheme == "http" and is_loopback(parts.hostname))
        ):
            raise ValueError("expected an https:// URL")
        return url

    @model_validator(mode="after")
    def _require_secret(self) -> Self:
        if not (self.client_secret or self.refresh_token):
            raise ValueError("set refresh_token, client_secret or both")
        return self


class EmailSettings(ChannelSettings):
    address: str = Field(pattern=r"^[A-Za-z0-9._%+'-]+@[A-Za-z0-9.-]+$")
    display_name: str = Field(default="", pattern=r"^[^\r\n]*$")
    imap_url: SecretStr
    smtp_url: SecretStr
    oauth: OAuthSettings | None = None
    ca_file: FilePath | None = None
    authserv_id: str | None = None
    inbox_folder: str = "INBOX"
    sent_folder: str | None = None
    drafts_folder: str | None = None
    copy_to_sent: bool = True
    hand_off_tag: Keyword = "deskhand-handoff"
    team: Keyword | None = None
    teams: dict[str, Keyword] = Field(default_factory=dict)
    history_days: int = Field(default=30, ge=1, le=36_500)
    message_bytes: PositiveInt = 25 * MIB
    daily_replies_per_address: PositiveInt = 10
    posts_per_minute: PositiveInt = 30
    connections: PositiveInt = 3

    @field_validator("imap_url")
    @classmethod
    def _validate_imap_url(cls, url: SecretStr) -> SecretStr:
        if not parse_server_url(url, "imap").user:
            raise ValueError("the URL names no user")
        return url

    @field_validator("smtp_url")
    @classmethod
    def _validate_smtp_url(cls, url: SecretStr) -> SecretStr:
        parse_server_url(url, "smtp")
        return url

    @property
    def imap_server(self) -> MailServer:
        return parse_server_url(self.imap_url, "imap")

    @property
    def smtp_server(self) -> MailServer:
        return parse_server_url(self.smtp_url, "smtp")

    def requires_starttls(self, server: MailServer) -> bool:
        """Only a loopback server is used without TLS, and only if no `ca_file` is set."""
        return not server.has_implicit_tls and (self.ca_file is not None or not is_loopback(server.host))
