"""The identifiers of mails and threads."""

import hashlib
import json
import re

KEY_HEADER = "X-Deskhand-Key"  # identifies a reply in Sent even if the server replaces its Message-ID
DRAFT_HEADER = "X-Deskhand-Draft"
REPLY_MESSAGE_ID = re.compile(r"<reply\.msg_[0-9a-f]{32}@[A-Za-z0-9.-]{1,255}>")


def hash_values(*values: object) -> str:
    return hashlib.sha256(json.dumps(values, default=str).encode()).hexdigest()[:32]


def build_thread_id(address: str, root_message_id: str) -> str:
    """The id depends on the customer's address, so that nobody can join another's thread by citing it."""
    return hash_values(address, root_message_id)[:20]


def build_message_id(kind: str, key: str, shop_address: str) -> str:
    return f"<{kind}.{key}@{shop_address.rpartition('@')[2]}>"


def get_reply_fingerprint(key: str) -> str:
    return hash_values("reply", key)
