"""Stores message photos, and loads them for models, tools and staff."""

from base64 import b64encode
from collections.abc import Sequence
from dataclasses import replace
from datetime import datetime

from sqlalchemy import insert, select

from agent.json_utils import Json
from agent.transcript import Entry
from models.db.engine import Transaction
from models.tables.photos import photos

# Keeps a request far below the providers' 32 MB.
MAX_PHOTOS_PER_REQUEST = 10


def store_photos(tx: Transaction, ticket_id: int, attachments: Sequence[Json]) -> list[Json] | None:
    """Store each `jpeg`, and return `attachments` with its id under `photo` instead."""
    kept = [dict(each) for each in attachments]
    for each in kept:
        if jpeg := each.pop("jpeg", None):
            added = tx.execute(insert(photos).returning(photos.c.id), {"ticket_id": ticket_id, "jpeg": jpeg})
            each["photo"] = added.scalar_one()
    return kept or None


def load_photos(tx: Transaction, photo_ids: Sequence[int]) -> dict[int, bytes]:
    rows = tx.execute(select(photos.c.id, photos.c.jpeg).where(photos.c.id.in_(photo_ids)).order_by("id"))
    return {row.id: row.jpeg for row in rows}


def list_photo_ids(tx: Transaction, ticket_id: int, until: datetime | None = None) -> list[int]:
    found = select(photos.c.id).where(photos.c.ticket_id == ticket_id).order_by(photos.c.id)
    return list(tx.execute(found.where(photos.c.created_at <= until) if until else found).scalars())


def inline_photos(tx: Transaction, entries: Sequence[Entry]) -> list[Entry]:
    """Return `entries` with the latest photos' `data` inlined, and a line of text for other attachments."""
    ids = [each["photo"] for entry in entries for each in entry.attachments if "photo" in each]
    jpegs = load_photos(tx, ids[-MAX_PHOTOS_PER_REQUEST:])

    def inline_entry_photos(entry: Entry) -> Entry:
        images = tuple(
            {"media_type": "image/jpeg", "data": b64encode(jpegs[each["photo"]]).decode()}
            for each in entry.attachments
            if each.get("photo") in jpegs
        )
        unseen = len(entry.attachments) - len(images)
        line = f"\n({unseen} attachment(s) that staff can open and you cannot)" if unseen else ""
        return replace(entry, text=entry.text + line, attachments=images)

    return [inline_entry_photos(entry) for entry in entries]
