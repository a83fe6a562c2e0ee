"""An attachment on `POST /v1/messages`."""

from base64 import b64decode
from typing import Annotated, Self

from pydantic import BaseModel, Field, PrivateAttr, model_validator

from agent.json_utils import Json
from connectors import photos


class Attachment(BaseModel):
    """A file's kind is read from its content, so a stated media type is ignored."""

    name: str = ""
    data: str | None = Field(default=None, description="The file in base64, or as a `data:` URL.")
    url: str | None = Field(default=None, max_length=2000, description="Noted for staff, never fetched.")
    _content: bytes = PrivateAttr(b"")

    @model_validator(mode="after")
    def _decode_data(self) -> Self:
        if not (self.data or self.url):
            raise ValueError("give the file under `data`, in base64")
        try:
            self._content = b64decode("".join((self.data or "").rpartition(",")[2].split()), validate=True)
        except ValueError:
            raise ValueError("`data` is not base64") from None
        if len(self._content) > photos.MAX_BYTES:
            raise ValueError(f"the file is over {photos.MAX_BYTES // 2**20} MB")
        return self

    def prepare_photo(self) -> Json:
        if self.data:
            return photos.prepare_photo(self._content, self.name)
        return photos.describe_skipped(self.name or str(self.url), "a link is fetched only from a helpdesk")


Attachments = Annotated[list[Attachment], Field(max_length=photos.MAX_PER_MESSAGE)]
