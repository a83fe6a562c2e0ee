"""Bearer key authentication."""

from typing import Annotated

from fastapi import Depends, HTTPException, Request
from fastapi.security import HTTPAuthorizationCredentials, HTTPBearer

from config.secrets import compare_secret
from config.settings import get_settings

Bearer = Annotated[HTTPAuthorizationCredentials | None, Depends(HTTPBearer(auto_error=False))]


def is_operator(request: Request, bearer: Bearer) -> bool:
    return bearer is not None and compare_secret(bearer.credentials, request.app.state.api_key)


def _is_integration(bearer: Bearer) -> bool:
    key = get_settings().integration_key
    return (
        bearer is not None and key is not None and compare_secret(bearer.credentials, key.get_secret_value())
    )


async def _require_either_key(request: Request, bearer: Bearer) -> None:
    if not (is_operator(request, bearer) or _is_integration(bearer)):
        raise HTTPException(401, "Send the API key as a bearer token.", {"WWW-Authenticate": "Bearer"})


async def _require_operator_key(request: Request, bearer: Bearer) -> None:
    await _require_either_key(request, bearer)
    if not is_operator(request, bearer):
        raise HTTPException(403, "The integration key can only submit and read tickets.")


TICKET_ACCESS = Depends(_require_either_key)
OPERATOR_ACCESS = Depends(_require_operator_key)
