"""Errors whose messages are written for the operator."""

from pydantic import ValidationError


class DeskhandError(Exception):
    """Printed without a traceback."""


class ConfigError(DeskhandError):
    """A setting must change before Deskhand can start."""


class InputError(DeskhandError):
    """A file or an argument must change. Nothing was stored."""


class NotFoundError(DeskhandError):
    """No ticket or action has that id."""


class ConflictError(DeskhandError):
    """The request contradicts what is already stored."""


def format_validation_error(error: ValidationError) -> str:
    """Return each invalid field with its problem.

    Values are omitted, because they may be keys or customer text.
    """
    problems = []
    for problem in error.errors():
        field = ".".join(map(str, problem["loc"]))
        cause = "unknown key" if problem["type"] == "extra_forbidden" else problem["msg"]
        problems.append(f"{field}: {cause}".replace("Value error, ", "").removeprefix(": "))
    return "; ".join(problems)
