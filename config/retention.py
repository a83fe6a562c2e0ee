"""`[retention]`: how long customer text is kept."""

from pydantic import Field

from config.section import Section


class Retention(Section):
    days: float = Field(default=90, gt=0, le=36_500)
