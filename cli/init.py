"""`init`: starter settings."""

import secrets
import sys
from pathlib import Path
from typing import Annotated

import typer
lazy from tzlocal import get_localzone_name

lazy from config.settings import CONFIG_DIRECTORY, CONFIG_FILE
lazy from connectors.files.values import parse_currency

app = typer.Typer()
_ENV = """\
DESKHAND_API_KEY={api_key}

# Any one is enough. With none, the playbook answers what it can.
# ANTHROPIC_API_KEY=
# DEEPSEEK_API_KEY=
# OPENAI_API_KEY=

# Used only by docker-compose.yml.
POSTGRES_PASSWORD={postgres}
REDIS_PASSWORD={redis}
"""


@app.command("init")
def write_starter_files(
    currency: Annotated[str | None, typer.Option(help="The shop's currency, such as KRW or USD.")] = None,
) -> None:
    """Write a starter deskhand.toml and .env here. Existing files are kept."""

    starter = (
        (CONFIG_DIRECTORY / "starter.toml").read_text("utf-8").replace("UTC", get_localzone_name() or "UTC")
    )
    if currency is None and sys.stdin.isatty() and not CONFIG_FILE.exists():
        currency = typer.prompt(
            "The shop's currency, such as KRW or USD (Enter to skip)", "", show_default=False
        )
    if currency:
        try:
            starter = starter.replace('# currency = "KRW"', f'currency = "{parse_currency(currency)}"')
        except ValueError as error:
            raise typer.BadParameter(f"{currency!r} {error}", param_hint="--currency") from None
    keys = _ENV.format_map({name: secrets.token_hex(24) for name in ("api_key", "postgres", "redis")})
    for path, text, mode in ((CONFIG_FILE, starter, 0o644), (Path(".env"), keys, 0o600)):
        if path.exists():
            typer.echo(f"Kept {path}, which already exists.")
        else:
            path.touch(mode)
            path.write_text(text, "utf-8")
            typer.echo(f"Wrote {path}.")
