"""The Messages API's rules, for the current models."""

import hashlib
import json
import re
from uuid import uuid4

from tests.support.chat_api import check_photo
from tests.support.scripts import ModelInput, count_tokens, require_valid

MODELS = {"claude-opus-5-6", "claude-sonnet-5-6", "claude-haiku-5-5", "claude-opus-5-5", "claude-sonnet-5-5"}
FIELDS = set(
    "model max_tokens messages system tools tool_choice thinking output_config cache_control metadata"
    " stop_sequences service_tier stream".split()
)
BLOCK_FIELDS = {
    "text": {"text", "cache_control", "citations"},
    "image": {"source", "cache_control"},
    "thinking": {"thinking", "signature"},
    "tool_use": {"id", "name", "input", "cache_control"},
    "tool_result": {"tool_use_id", "content", "is_error", "cache_control"},
}


def _list_blocks(content):
    return [{"type": "text", "text": content}] if isinstance(content, str) else content


def _merge_turns(messages):
    turns = []
    for message in messages:
        require_valid(message["content"], "messages: content must be non-empty")
        if turns and turns[-1]["role"] == message["role"]:
            turns[-1]["content"] += _list_blocks(message["content"])
        else:
            turns.append({"role": message["role"], "content": [*_list_blocks(message["content"])]})
    return turns


def _of_type(turn, kind):
    return [block for block in turn["content"] if block["type"] == kind]


def _without_cache_marks(value):
    if isinstance(value, dict):
        return {key: _without_cache_marks(item) for key, item in value.items() if key != "cache_control"}
    return [_without_cache_marks(item) for item in value] if isinstance(value, list) else value


def _compute_signature(body, earlier_turns):
    """Covers the prompt, the tools and every earlier turn, its thinking included."""
    covered = _without_cache_marks(
        [_list_blocks(body.get("system", [])), body.get("tools", []), earlier_turns]
    )
    return "sig-" + hashlib.sha256(json.dumps(covered, sort_keys=True).encode()).hexdigest()


def _check_parameters(body):
    require_valid(body.get("model") in MODELS, f"model: {body.get('model')}", 404)
    require_valid(not body.keys() - FIELDS, f"{body.keys() - FIELDS}: Extra inputs are not permitted")
    require_valid(not body.get("stream"), "stream: the simulator does not stream")
    require_valid(isinstance(body.get("max_tokens"), int), "max_tokens: Field required")
    require_valid(
        body.get("thinking", {"type": "adaptive"})["type"] == "adaptive", "thinking.type is not supported"
    )
    forced = body.get("tool_choice", {}).get("type") in ("any", "tool")
    require_valid(not forced, 'tool_choice: type "tool" and "any" are not supported for this model')
    effort = body.get("output_config", {}).get("effort", "medium")
    require_valid(effort in ("low", "medium", "high", "xhigh", "max"), "output_config.effort: invalid")
    require_valid(
        json.dumps(body).count('"cache_control": {') <= 4, "A maximum of 4 blocks with cache_control"
    )
    tools = body.get("tools", [])
    require_valid(isinstance(tools, list), "tools: Input should be a valid array")
    require_valid(len({tool["name"] for tool in tools}) == len(tools), "tools: Tool names must be unique")
    for tool in tools:
        require_valid(
            re.fullmatch(r"[a-zA-Z0-9_-]{1,64}", tool["name"]), "tools.name: String should match pattern"
        )
        known = {"name", "description", "input_schema", "cache_control", "strict"}
        require_valid(tool.keys() <= known, "tools: Extra inputs are not permitted")
        require_valid(tool["input_schema"].get("type") == "object", "tools.input_schema.type: Field required")


def _check_block(block):
    require_valid(block.keys() - {"type"} <= BLOCK_FIELDS[block["type"]], "Extra inputs are not permitted")
    if block["type"] == "text":
        require_valid(block["text"].strip(), "text content blocks must contain non-whitespace text")
    if block["type"] == "image":
        require_valid(block["source"].keys() == {"type", "media_type", "data"}, "image.source: invalid")
        check_photo(block["source"]["media_type"], block["source"]["data"])
    if block["type"] == "tool_use":
        require_valid(
            re.fullmatch(r"[a-zA-Z0-9_-]+", block["id"]), "tool_use.id: String should match pattern"
        )
        require_valid(isinstance(block["input"], dict), "tool_use.input: Input should be an object")
    if block["type"] == "tool_result":
        require_valid(isinstance(block["content"], str | list), "content must either be a string or a list")


def _check_turns(body, turns):
    require_valid(
        turns and turns[-1]["role"] == "user", "This model does not support assistant message prefill"
    )
    all_ids, awaited = [], []
    for index, turn in enumerate(turns):
        for block in turn["content"]:
            require_valid(
                block.get("type") in BLOCK_FIELDS, "content: Input tag does not match any expected tag"
            )
            _check_block(block)
        answered = [block["tool_use_id"] for block in _of_type(turn, "tool_result")]
        require_valid(len(set(answered)) == len(answered), "each tool_use must have a single result")
        require_valid(set(answered) <= set(awaited), "unexpected `tool_use_id` found in `tool_result` blocks")
        leading = {block.get("tool_use_id") for block in turn["content"][: len(awaited)]}
        require_valid(
            leading == set(awaited), "ids were found without `tool_result` blocks immediately after"
        )
        awaited = [block["id"] for block in _of_type(turn, "tool_use")]
        all_ids += awaited
        thoughts = _of_type(turn, "thinking")
        require_valid(len(thoughts) <= 1, "`thinking` blocks cannot be modified")
        for thought in thoughts:
            require_valid(
                thought["signature"] == _compute_signature(body, turns[:index]),
                "Invalid `signature` in `thinking` block: bound to a different conversation",
            )
    require_valid(len(set(all_ids)) == len(all_ids), "`tool_use` ids must be unique")


def accept(body):
    _check_parameters(body)
    turns = _merge_turns(body["messages"])
    _check_turns(body, turns)
    names = {block["id"]: block["name"] for turn in turns for block in _of_type(turn, "tool_use")}
    return ModelInput(
        body,
        tools=[tool["name"] for tool in body.get("tools", [])],
        user_texts=[
            block["text"] for turn in turns if turn["role"] == "user" for block in _of_type(turn, "text")
        ],
        results=[
            (names[block["tool_use_id"]], json.loads(block["content"]))
            for turn in turns
            for block in _of_type(turn, "tool_result")
        ],
    )


def answer(body, model_turn, usage=None):
    content = [
        {
            "type": "thinking",
            "thinking": "",
            "signature": _compute_signature(body, _merge_turns(body["messages"])),
        }
    ]
    content += [{"type": "text", "text": model_turn.text}] if model_turn.text else []
    for name, arguments, *given_id in model_turn.calls:
        call_id = given_id[0] if given_id else f"toolu_{uuid4().hex[:24]}"
        content.append({"type": "tool_use", "id": call_id, "name": name, "input": arguments})
    return {
        "id": f"msg_{uuid4().hex}",
        "type": "message",
        "role": "assistant",
        "model": body["model"],
        "content": content,
        "stop_reason": model_turn.stop or ("tool_use" if model_turn.calls else "end_turn"),
        "usage": {
            "input_tokens": count_tokens(body),
            "output_tokens": model_turn.output_tokens,
            "cache_read_input_tokens": None,
            "cache_creation_input_tokens": None,
            **(usage or {}),
        },
    }


def error(status, message):
    kinds = {
        400: "invalid_request",
        401: "authentication",
        404: "not_found",
        429: "rate_limit",
        529: "overloaded",
    }
    return {"type": "error", "error": {"type": f"{kinds.get(status, 'api')}_error", "message": message}}
