"""The decisions that a step can make."""

from dataclasses import dataclass
from datetime import datetime


@dataclass(frozen=True, slots=True)
class AskModel:
    """A model on the run's tier makes this decision."""


@dataclass(frozen=True, slots=True)
class Continue:
    """Execute the last entry's pending calls, if any, then run the next step."""


@dataclass(frozen=True, slots=True)
class Wait:
    """Run the next step at `until`, or earlier if the ticket is enqueued for another reason."""

    until: datetime | None


@dataclass(frozen=True, slots=True)
class Finish:
    """The run is over."""


StepDecision = Continue | Wait | Finish
