"""Plays tau-retail's recorded conversations through the loop, against a server that checks every request."""

import json
import re
from collections import Counter, deque
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from uuid import uuid4

from bench import tau_store
from tests.support.scripts import ModelTurn

AT_ONCE = 8
# Said once the recorded turns are used up, as when the reply check has stopped one of them.
FILLER = ModelTurn("Here is what I found.")


def _convert_turn(message, store):
    calls = [
        (*tau_store.translate_call(each["name"], each["arguments"], store), each["id"])
        for each in message.get("tool_calls") or ()
    ]
    text = message.get("content") or ""
    with suppress(ValueError):  # the recorded model wraps most replies in JSON
        match json.loads(text, strict=False):
            case {"message": str(words), **rest} if not rest:
                text = words
    return ModelTurn(text, calls)


def _list_exchanges(conversation, store):
    """Each customer message, with the agent's turns that followed it."""
    exchanges = []
    for message in conversation["messages"]:
        if message["role"] == "user":
            exchanges.append((message["content"], []))
        elif message["role"] == "assistant" and exchanges:
            exchanges[-1][1].append(_convert_turn(message, store))
    return [(text, turns) for text, turns in exchanges if turns]


def _find_customer(conversation, store):
    """tau's agent asks who is writing. Here the ticket says, so it is whom the recording found."""
    return next(each["content"] for each in conversation["messages"] if each.get("content") in store["users"])


def measure_replay(stack, model, store, conversations):
    to_say = {}

    def script_turn(model_input):
        turns = to_say[re.findall(r"\(ref (\d+)\)", str(model_input.user_texts))[-1]]
        return turns.popleft() if turns else FILLER

    def replay_conversation(number, conversation):
        ticket_id, counts, exchanges = (
            uuid4().hex,
            Counter(conversations=1),
            _list_exchanges(conversation, store),
        )
        counts["recorded agent turns"] = sum(len(turns) for _, turns in exchanges)
        counts["recorded replies"] = sum(not turn.calls for _, turns in exchanges for turn in turns)
        replies = 0
        for text, turns in exchanges:
            to_say[str(number)] = left = deque(turns)
            ticket = stack.wait_for_ticket(
                stack.send_message(f"{text} (ref {number})", _find_customer(conversation, store), ticket_id),
                300,
            )
            counts["turns played"] += len(turns) - len(left)
            counts["messages left without a reply"] += len(ticket["replies"]) == replies
            replies = len(ticket["replies"])
            if ticket["status"] == "handed_off":
                counts[f"handed off: {ticket['hand_off_reason']}"] += 1
                break
        counts["model calls"] = len(ticket["model_calls"])
        counts["tool calls without a result"] = sum(each["result"] is None for each in ticket["tool_calls"])
        counts["tool calls that crashed"] = sum(
            (each["result"] or {}).get("error") == "tool_failed" for each in ticket["tool_calls"]
        )
        counts["replies stopped by the check"] = sum(
            each["event"] == "check_failed" for each in ticket["events"]
        )
        return counts

    model.default, total = script_turn, Counter()
    with ThreadPoolExecutor(AT_ONCE) as pool:
        for counts in pool.map(replay_conversation, range(len(conversations)), conversations):
            total.update(counts)
    return {**total, "requests refused by the model server": len(model.rejections)}
