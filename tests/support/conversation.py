"""The router and the playbook on a real shop, in this process. It stops where a model would be asked."""

from dataclasses import replace
from datetime import UTC, datetime

from agent.decisions import Continue
from agent.errors import ToolError
from agent.loop import decide_step
from agent.state import OpenAction, Run, Sender, TicketState
from agent.tools.context import ToolContext
from agent.tools.definition import ReadTool, WriteTool
from agent.tools.registry import build_tool_registry
from agent.transcript import Entry, ToolCall, ToolResult, iter_calls


class Conversation:
    """Writes are checked against policy and left awaiting approval, so the shop never changes."""

    def __init__(self, shop, settings, customer="C001"):
        self.shop, self.settings, self.tools = shop, settings, build_tool_registry(settings)
        sender = Sender(customer, None, "verified" if customer else "guest")
        self.state = TicketState(sender, Run(), datetime.now(UTC))

    def say(self, text, attachments=()):
        """The reply, or None if it is a model's move."""
        self.state.unread = [Entry("customer", text, attachments=attachments)]
        return self.run_steps()

    def run_steps(self):
        state = self.state
        while True:
            decision, state.unread = decide_step(state, self.settings, self.tools), []
            if not isinstance(decision, Continue):
                return state.entries[-1].text if state.entries[-1].is_reply else None
            state.entries[-1] = replace(
                state.entries[-1], calls=tuple(map(self._execute_call, state.entries[-1].calls))
            )

    def model_calls(self, tool, **arguments):
        call = self._execute_call(ToolCall(self.state.create_call_id(0), tool, arguments))
        self.state.append_entry(Entry("agent", calls=(call,), author=self.state.run.tier))
        self.state.run.model_steps += 1
        return self.run_steps()

    def model_replies(self, text):
        self.state.append_entry(Entry("agent", text, author=self.state.run.tier))
        self.state.run.open = False

    @property
    def calls(self):
        return [(call.name, call.arguments) for call in iter_calls(self.state.entries)]

    def _execute_call(self, call):
        tool, content = self.tools[call.name], {"accepted": True}
        context = ToolContext(self.shop, self.settings, self.state.sender, self.state.now, ticket_id=1)
        try:
            arguments = tool.parse_arguments(call.arguments)
            if isinstance(tool, ReadTool):
                content = tool.run(context, arguments)
            elif isinstance(tool, WriteTool):
                change = tool.plan(context, arguments)
                content = {"kind": change.kind, "order_id": change.order_id, "status": "awaiting_approval"}
                self.state.open_actions.append(OpenAction(len(self.calls), call.name, call.arguments, False))
        except ToolError as refusal:
            return replace(call, result=refusal.result)
        return replace(call, result=ToolResult(content))
