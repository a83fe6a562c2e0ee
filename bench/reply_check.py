"""How many recorded replies the exact checks stop, and how many they stop once an identifier is falsified.

python -m bench.reply_check DATA [--half 0|1] [--show]
"""

import argparse
import gzip
import json
import random
import re
import time
from collections import Counter
from datetime import UTC, datetime
from pathlib import Path

from agent.json_utils import iter_leaves
from agent.state import Run, Sender, TicketState
from agent.tools.definition import Arguments, WriteTool
from agent.transcript import Entry, ToolCall, ToolResult
from agent.validation.validator import find_problems
from config.settings import Settings

WRITES = """return_delivered_order_items modify_pending_order_items exchange_delivered_order_items
cancel_pending_order modify_pending_order_address modify_user_address modify_pending_order_payment
transfer_to_human_agents""".split()
# To Deskhand these are a shop's own tools, of which it knows only the names.
TOOLS = {
    name: WriteTool(name=name, description="", arguments=Arguments, plan=None, custom=True) for name in WRITES
}
FIGURES = {
    "order number": r"(?<=#W)(?!0{7})\d{7}",
    "other id": r"\b\d{10,12}\b",
}


def decode_json(text):
    try:
        return json.loads(text)
    except ValueError:
        return text


def extract_text(content):
    """The recorded agent wrapped most replies in JSON, which alone would stop them. This unwraps them."""
    fields = iter_leaves(decode_json(content))
    return "\n".join(f"{value}" if name in ("", "message") else f"{name}: {value}" for name, value in fields)


def build_result(name, content):
    if content.startswith("Error"):
        return ToolResult.from_error("refused", content)
    value = decode_json(content)
    value = value if isinstance(value, dict) else {"result": value}
    return ToolResult({"kind": name, "status": "done", "receipt": value} if name in WRITES else value)


def iter_replies(conversation):
    """Each reply that the model wrote, with the case as it stood. The fixed greeting is left out."""
    state = TicketState(Sender("customer", None, "verified"), Run(), datetime.now(UTC))
    results = {each["id"]: each["content"] for each in conversation if each["role"] == "tool"}
    for message in conversation[1:]:
        if message["role"] == "user":
            state.append_entry(Entry("customer", message["content"]))
        elif calls := message.get("tool_calls"):
            made = [
                ToolCall(
                    each["id"],
                    each["name"],
                    each["arguments"],
                    build_result(each["name"], results[each["id"]]),
                )
                for each in calls
            ]
            state.append_entry(Entry("agent", calls=tuple(made)))
        elif message["role"] == "assistant":
            yield (text := extract_text(message["content"])), state
            state.append_entry(Entry("agent", text))


def falsify_reply(text, pattern, chance):
    """With one digit of one figure changed."""
    places = [n for match in re.finditer(pattern, text) for n in range(*match.span()) if text[n].isdigit()]
    if not places:
        return None
    place = chance.choice(places)
    return (
        text[:place]
        + chance.choice([each for each in "123456789" if each != text[place]])
        + text[place + 1 :]
    )


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path)
    parser.add_argument("--half", type=int, choices=(0, 1), help="only the even or the odd conversations")
    parser.add_argument("--show", action="store_true", help="print why each reply was stopped")
    options = parser.parse_args()
    directory, chance, counts, seconds = options.data / "tau-retail", random.Random(0), Counter(), []
    settings = Settings(replies={"instructions": (directory / "policy.md").read_text("utf-8")})
    with gzip.open(directory / "trajectories_train_claude.jsonl.gz") as lines:
        recorded = [json.loads(line) for line in lines]
    for conversation in recorded if options.half is None else recorded[options.half :: 2]:
        for text, state in iter_replies(conversation["messages"]):
            started = time.perf_counter()
            problems = find_problems(text, state, settings, TOOLS)
            seconds.append(time.perf_counter() - started)
            counts["stopped"] += bool(problems)
            if problems and options.show:
                print(f"task {conversation['task_id']}: {problems}")
            for kind, pattern in FIGURES.items():
                if not problems and (false := falsify_reply(text, pattern, chance)):
                    counts[kind] += 1
                    counts[kind, "stopped"] += bool(find_problems(false, state, settings, TOOLS))
    print(f"Stopped {counts['stopped']} of {len(seconds)} replies ({counts['stopped'] / len(seconds):.1%}).")
    for kind in FIGURES:
        print(f"With one digit of an {kind} changed: stopped {counts[kind, 'stopped']} of {counts[kind]}.")
    print(f"Median time: {sorted(seconds)[len(seconds) // 2] * 1000:.1f} ms a reply.")


if __name__ == "__main__":
    main()
