"""`[context]`: how much of a long conversation is sent to a model."""

from pydantic import NonNegativeInt, PositiveInt

from config.section import Section


class Context(Section):
    keep_turns: NonNegativeInt = 2
    compact_after_tokens: PositiveInt = 1500
