"""SMTP submission in two steps, since only a failure of the second leaves the outcome unknown."""

import smtplib
import ssl
from collections.abc import Iterator
from contextlib import closing, contextmanager, suppress

from config.email import EmailSettings
from connectors.errors import DeliveryRejectedError, DeliveryUnknownError, RetryableDeliveryError
from connectors.tokens import SharedToken


@contextmanager
def open_smtp(
    settings: EmailSettings, tls: ssl.SSLContext, token: SharedToken | None
) -> Iterator[smtplib.SMTP]:
    """Yield an authenticated connection."""
    server, timeout_s = settings.smtp_server, settings.timeout_s
    domain = settings.address.rpartition("@")[2]
    try:
        client = (
            smtplib.SMTP_SSL(server.host, server.port, domain, timeout=timeout_s, context=tls)
            if server.has_implicit_tls
            else smtplib.SMTP(server.host, server.port, domain, timeout_s)
        )
        with closing(client):
            if settings.requires_starttls(server):
                client.starttls(context=tls)
            client.ehlo_or_helo_if_needed()
            _log_in(client, settings, token)
            yield client
            with suppress(OSError):
                client.quit()
    except ssl.SSLCertVerificationError as error:
        raise RetryableDeliveryError(
            f"the SMTP server's certificate is invalid: {error.verify_message}"
        ) from None
    except smtplib.SMTPNotSupportedError:
        raise RetryableDeliveryError(
            "the SMTP server offers no STARTTLS or no AUTH; check smtp_url"
        ) from None
    except OSError as error:  # includes SMTPException
        raise RetryableDeliveryError(f"the SMTP request failed ({type(error).__name__})") from None


def _log_in(client: smtplib.SMTP, settings: EmailSettings, token: SharedToken | None) -> None:
    server = settings.smtp_server
    if not server.user:
        return
    access_token = token.get_token() if token and not server.password else None
    try:
        if access_token:
            response = f"user={server.user}\1auth=Bearer {access_token}\1\1"
            client.auth("XOAUTH2", lambda challenge=None: response if challenge is None else "")
        else:
            client.login(server.user, server.password)
    except smtplib.SMTPAuthenticationError as error:
        if token and access_token:
            token.invalidate_token(access_token)
        raise RetryableDeliveryError(f"SMTP {error.smtp_code}: the credentials were refused") from None


def _check_code(code: int, command: str) -> None:
    if not 200 <= code < 300:
        error_type = DeliveryRejectedError if code >= 500 else RetryableDeliveryError
        raise error_type(f"SMTP {code} after {command}")


def send_envelope(client: smtplib.SMTP, sender: str, recipient: str) -> None:
    _check_code(client.mail(sender)[0], "MAIL FROM")
    _check_code(client.rcpt(recipient)[0], "RCPT TO")


def send_data(client: smtplib.SMTP, raw: bytes) -> None:
    """Raise `DeliveryUnknownError` if the server may have accepted the mail."""
    try:
        code = client.data(raw)[0]
    except smtplib.SMTPDataError as error:
        code = error.smtp_code
    except OSError:
        raise DeliveryUnknownError("no SMTP response after DATA") from None
    if code < 200:
        raise DeliveryUnknownError("a malformed SMTP response after DATA")
    _check_code(code, "DATA")
