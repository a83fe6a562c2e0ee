"""Plain e-mail: IMAP in, SMTP out."""

from connectors.helpdesks.email.adapter import Adapter

__all__ = ["Adapter"]
