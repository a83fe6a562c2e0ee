"""Creates the adapters of the configured helpdesks."""

from functools import cache
from importlib import import_module

from config.channel import ChannelSettings
from config.errors import NotFoundError
from config.settings import get_settings
from connectors.helpdesks.protocol import Helpdesk, Mailbox
from models.db.engine import Database


def get_helpdesk_settings(name: str) -> ChannelSettings:
    if helpdesk_settings := get_settings().helpdesks.connected.get(name):
        return helpdesk_settings
    raise NotFoundError(f"No helpdesk named {name!r} is set up. See docs/helpdesks.md.")


@cache
def open_helpdesk(name: str, database: Database) -> Helpdesk | Mailbox:
    helpdesk_settings = get_helpdesk_settings(name)
    helpdesk: Helpdesk | Mailbox = import_module(f"connectors.helpdesks.{name}").Adapter(
        helpdesk_settings, database
    )
    return helpdesk
