"""Sends photos to a model with vision, and a line of text to any other."""

from dataclasses import replace

from agent.llm.protocol import ModelRequest
from agent.transcript import Entry

_UNSEEN = "(An attachment came with this message. You cannot see it.)"


def filter_photos(request: ModelRequest) -> list[Entry]:
    """Return the request's entries. Each remaining attachment has only `media_type` and `data`."""

    def filter_entry(entry: Entry) -> Entry:
        photos = tuple(
            {"media_type": each["media_type"], "data": each["data"]}
            for each in entry.attachments
            if request.tier.sees_images and each.keys() >= {"media_type", "data"}
        )
        lines = [_UNSEEN] * (len(entry.attachments) - len(photos))
        return replace(entry, text="\n".join([entry.text, *lines]), attachments=photos)

    return [filter_entry(entry) if entry.attachments else entry for entry in request.entries]
