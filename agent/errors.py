"""The error that a tool raises to refuse a call."""

from agent.transcript import ToolResult


class ToolError(Exception):
    """A tool refuses the call. The model gets `message`; the playbook selects a template by `code`."""

    def __init__(self, code: str, message: str, **facts: object) -> None:
        super().__init__(code)
        self.result = ToolResult.from_error(code, message, **facts)
