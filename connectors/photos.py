"""Converts an attachment into a JPEG that every provider accepts, or records why it was skipped."""

from collections.abc import Collection
from fnmatch import fnmatchcase
from io import BytesIO
from pathlib import Path

import httpx2
lazy from PIL import Image, ImageOps

from agent.json_utils import Json, sanitise_value
from config.errors import InputError

MAX_BYTES = 20 * 2**20
MAX_PIXELS = 64_000_000
MAX_PER_MESSAGE = 10
LONG_SIDE_PX = 1568
FORMATS = ("JPEG", "PNG", "GIF", "WEBP")
FETCH_TIMEOUT_S = 10


class _DownloadError(Exception):
    """The message is stored as the reason for skipping the attachment."""


def describe_skipped(name: str, reason: str) -> Json:
    """Return the record of an attachment that is not processed, with the `reason` for staff."""
    return {"name": sanitise_value(name[:200]), "skipped": reason}


def prepare_photo(data: bytes, name: str = "") -> Json:
    """Resize and re-encode the image, which also removes location and device metadata."""

    jpeg = BytesIO()
    try:
        with Image.open(BytesIO(data), formats=FORMATS) as image:
            image.draft("RGB", (LONG_SIDE_PX, LONG_SIDE_PX))
            if image.width * image.height > MAX_PIXELS:
                raise Image.DecompressionBombError
            image.thumbnail((LONG_SIDE_PX, LONG_SIDE_PX))
            upright = ImageOps.exif_transpose(image).convert("RGBA")
        on_white = Image.alpha_composite(Image.new("RGBA", upright.size, "white"), upright)
        on_white.convert("RGB").save(jpeg, "JPEG", quality=85)
    except Image.DecompressionBombError:
        return describe_skipped(name, f"over {MAX_PIXELS // 10**6} megapixels")
    except Exception:  # a damaged file can fail in any part of a decoder
        return describe_skipped(name, "not a JPEG, PNG, GIF or WebP image")
    return {"name": sanitise_value(name[:200]), "jpeg": jpeg.getvalue()}


def read_photo(path: Path) -> Json:
    photo = prepare_photo(path.read_bytes(), path.name)
    if "skipped" in photo:
        raise InputError(f"{path} is {photo['skipped']}.")
    return photo


def fetch_photo(url: str, hosts: Collection[str], name: str = "") -> Json:
    """`hosts` are like `files.example.com`, `*.example.com` or `127.0.0.1:3000`. No credential is sent."""

    def check_host(request: httpx2.Request) -> None:  # runs for each redirect too
        if not any(fnmatchcase(request.url.netloc.decode(), host.lower()) for host in hosts):
            raise _DownloadError("its host is not one of the helpdesk's")

    try:
        with (
            httpx2.Client(
                timeout=FETCH_TIMEOUT_S,
                follow_redirects=True,
                max_redirects=3,
                event_hooks={"request": [check_host]},
            ) as client,
            client.stream("GET", url) as response,
        ):
            return prepare_photo(_read_body(response.raise_for_status()), name)
    except _DownloadError as refusal:
        return describe_skipped(name, str(refusal))
    except httpx2.HTTPError, httpx2.InvalidURL, UnicodeError:
        return describe_skipped(name, "it could not be downloaded")


def _read_body(response: httpx2.Response) -> bytes:
    data = bytearray()
    for chunk in response.iter_bytes():
        data += chunk
        if len(data) > MAX_BYTES:
            raise _DownloadError(f"over {MAX_BYTES // 2**20} MB")
    return bytes(data)
