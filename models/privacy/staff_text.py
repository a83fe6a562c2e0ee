"""Validates text that staff write. It is stored as written or refused, never masked."""

from sqlalchemy import select

from agent.json_utils import iter_leaves, sanitise_value
from agent.masking.secrets import extract_digits, find_unambiguous_secrets
from config.errors import InputError
from models.db.engine import Transaction
from models.tables.tickets import tool_calls


def validate_staff_text(tx: Transaction, ticket_id: int, text: str) -> str:
    """Return `text` ready to store. Raise `InputError` for a secret that no tool returned on this ticket."""
    text = str(sanitise_value(text)).replace("\r\n", "\n").strip()
    if secrets := set(find_unambiguous_secrets(text)):
        results = tx.execute(select(tool_calls.c.result).where(tool_calls.c.ticket_id == ticket_id))
        if unknown := secrets - {
            extract_digits(str(value)) for _, value in iter_leaves(list(results.scalars()))
        }:
            raise InputError(
                f"The number ending in {min(unknown)[-4:]} has the format of a card or resident registration "
                "number, which is never stored. Remove it, or write a parcel number in groups of three digits."
            )
    return text
