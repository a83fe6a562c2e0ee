"""Finds reasoning, tool markup and unfilled placeholders in a draft."""

import re

from agent.tools.registry import ToolRegistry

_MARKUP = re.compile(
    r"DSML|<[|｜]|[|｜]>|\[/?(?:INST|TOOL_\w{1,20})\]|```|\bfunctions\.\w|\btool_(?:use|call|result)"
    r"|</?(?:[a-z]{1,12}:)?(?:think\w{0,4}|thought|reason\w{0,4}|analysis|scratchpad|reflection|answer|reply|response"
    r"|system|function\w{0,10}|invoke|parameter|script|iframe|img|a href)\b"
    r'|\{\s{0,20}"\w{1,40}" ?:|\{\{|\(Note from the support system|\(sent \d{4}-',
    re.IGNORECASE,
)
_REASONING = re.compile(
    r"^\W{0,4}(?:thoughts?|thinking|reasoning|analysis|internal note|observation|draft|final answer|생각|추론|사고 과정)\W{0,3}:"
    r"|\bthe (?:user|customer) (?:is (?:asking|requesting)|wants|asks|asked|has asked|says|said|wrote|seems)"
    r"|\blet me think\b|\bthink step by step|\bI (?:should|need to|must) (?:call the|use the \w+ tool|respond|reply in|tell them)"
    r"|\b(?:my|the) system prompt (?:says|tells)|\bthe tool (?:result|returned|says)"
    r"|(?:사용자|고객)[가이는은] [^.\n]{0,60}(?:있다|한다|했다|묻는다)(?:\.|$)|(?:해야겠다|해야 한다|해 ?보자)(?:\.|$)",
    re.IGNORECASE | re.MULTILINE,
)
_BLANK = re.compile(
    r"\[(?:(?:email|phone|address)_\d|(?:your|customer|insert|order|tracking)[ _][a-z]+\])", re.I
)


def find_markup(text: str, tools: ToolRegistry) -> str | None:
    """Return the first tool name, markup or reasoning label in `text`."""
    if match := _MARKUP.search(text) or _REASONING.search(text):
        return match[0]
    return next((name for name in tools if "_" in name and name in text), None)


def find_placeholder(text: str) -> str | None:
    return match[0] if (match := _BLANK.search(text)) else None
