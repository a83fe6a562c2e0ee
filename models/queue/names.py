"""Queue names."""

from agent.tools.definition import Tool, WriteTool

STEPS = "steps"
BACKLOG_STEPS = "steps.backlog"
READS = "tools.read"
WRITES = "tools.write"
CUSTOM = "tools.custom"
OUTBOX = "outbox"


def get_tool_queue(tool: Tool) -> str:
    return CUSTOM if tool.custom else WRITES if isinstance(tool, WriteTool) else READS
