"""OAuth2 access tokens for XOAUTH2, as Gmail and Microsoft 365 require."""

from functools import partial

import httpx2

from config.email import OAuthSettings
from connectors.errors import RetryableDeliveryError
from connectors.helpdesks.email.identifiers import hash_values
from connectors.tokens import SharedToken
from models.db.engine import Database
from models.providers.oauth_tokens import Grant

TOKEN_TIMEOUT_S = 8
DEFAULT_LIFETIME_S = 3600


def create_token(oauth: OAuthSettings, database: Database) -> SharedToken:
    """The token's name depends on `oauth`, so that a new `refresh_token` replaces a stored one."""
    configured = oauth.refresh_token.get_secret_value() if oauth.refresh_token else ""
    name = f"email:{hash_values(oauth.token_url, oauth.client_id, configured)}"
    return SharedToken(database, name, partial(_request_grant, oauth))


def _request_grant(oauth: OAuthSettings, stored_refresh_token: str | None) -> Grant:
    refresh_token = oauth.refresh_token and (stored_refresh_token or oauth.refresh_token.get_secret_value())
    form = {
        "grant_type": "refresh_token" if refresh_token else "client_credentials",
        "refresh_token": refresh_token,
        "client_id": oauth.client_id,
        "client_secret": oauth.client_secret and oauth.client_secret.get_secret_value(),
        "scope": oauth.scope,
    }
    try:
        response = httpx2.post(
            oauth.token_url,
            data={name: value for name, value in form.items() if value},
            timeout=TOKEN_TIMEOUT_S,
        )
        grant = response.raise_for_status().json()
        return Grant(
            grant["access_token"],
            float(grant.get("expires_in", DEFAULT_LIFETIME_S)),
            grant.get("refresh_token"),
        )
    except httpx2.HTTPStatusError as error:
        raise RetryableDeliveryError(
            f"oauth.token_url refused the grant with HTTP {error.response.status_code}"
        ) from None
    except httpx2.RequestError:
        raise RetryableDeliveryError("cannot connect to oauth.token_url") from None
    except ValueError, LookupError, TypeError:
        raise RetryableDeliveryError("oauth.token_url returned no access token") from None
