"""Converts a gateway's model id to the vendor's own."""


def normalise_model_id(model: str) -> str:
    """Return `claude-sonnet-5-6` for `anthropic/claude-sonnet-5.6`."""
    name = model.rpartition("/")[2]
    return name.replace(".", "-") if name.startswith("claude-") else name
