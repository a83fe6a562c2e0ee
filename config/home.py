"""The state directory, and the API key that is generated in it."""

import os
import secrets
import tempfile
from contextlib import suppress
from pathlib import Path

from config.settings import Settings


def ensure_home(settings: Settings) -> Path:
    """Return the home directory, after creating it and restricting it to its owner."""
    settings.home.mkdir(mode=0o700, parents=True, exist_ok=True)
    if settings.home.stat().st_mode & 0o077 and settings.home.stat().st_uid == os.getuid():
        settings.home.chmod(0o700)
    return settings.home


def get_api_key_path(settings: Settings) -> Path:
    return ensure_home(settings) / "api_key"


def get_api_key(settings: Settings) -> str:
    if settings.api_key:
        return settings.api_key.get_secret_value()
    path = get_api_key_path(settings)
    if not path.exists():
        # Linking a finished file lets processes that start together agree on one key.
        with tempfile.NamedTemporaryFile("w", dir=path.parent) as draft, suppress(FileExistsError):
            draft.write(secrets.token_urlsafe(32))
            draft.flush()
            path.hardlink_to(draft.name)
    return path.read_text().strip()
