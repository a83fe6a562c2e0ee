"""The Chat Completions rules of DeepSeek and OpenAI."""

import base64
import json
from uuid import uuid4

from tests.support.scripts import ModelInput, count_tokens, require_valid

MODELS = {"deepseek-flash", "deepseek-v4-pro", "gpt-6-luna", "gpt-6.1-terra"}
SHARED_FIELDS = {"model", "messages", "tools", "tool_choice", "reasoning_effort", "response_format"}

PHOTO_STARTS = {
    "image/jpeg": b"\xff\xd8",
    "image/png": b"\x89PNG",
    "image/gif": b"GIF8",
    "image/webp": b"RIFF",
}


def check_photo(media_type, data):
    require_valid(media_type in PHOTO_STARTS, "media_type: Input should be an image type")
    require_valid(
        base64.b64decode(data[:8].ljust(8, "A")).startswith(PHOTO_STARTS[media_type]),
        "Could not process image",
    )


def _user_text(body, content):
    if isinstance(content, str):
        return content
    for part in content:
        if part["type"] == "image_url":
            require_valid(body["model"] != "deepseek-v4-pro", "unknown variant `image_url`, expected `text`")
            check_photo(*part["image_url"]["url"].removeprefix("data:").split(";base64,"))
    return "\n".join(part["text"] for part in content if part["type"] == "text")


def _is_thinking_enabled(body):
    return body["model"].startswith("deepseek") and body.get("thinking", {}).get("type") != "disabled"


def _check_parameters(body):
    require_valid(body.get("model") in MODELS, "Model Not Exist")
    if body["model"].startswith("deepseek"):
        extra = body.keys() - SHARED_FIELDS - {"max_tokens", "thinking", "temperature"}
    else:
        extra = body.keys() - SHARED_FIELDS - {"max_completion_tokens"}
        reasons = body.get("reasoning_effort") != "none"
        require_valid(
            not (reasons and body.get("tools")), "Function tools with reasoning_effort are not supported"
        )
    require_valid(not extra, f"Unsupported parameter: {extra}")
    forced = body.get("tool_choice", "auto") not in ("auto", "none")
    require_valid(
        not (forced and _is_thinking_enabled(body)), "Thinking mode does not support this tool_choice"
    )
    require_valid(body.get("tools") != [], "tools: empty array")


def _check_messages(body):
    awaited = set()
    for message in [*body["messages"], {"role": "end"}]:
        if message["role"] == "tool":
            require_valid(
                message["tool_call_id"] in awaited, "'tool' must be a response to a preceding 'tool_calls'"
            )
            awaited.remove(message["tool_call_id"])
            continue
        require_valid(not awaited, "An assistant message with 'tool_calls' must be followed by tool messages")
        if message["role"] == "assistant":
            calls = message.get("tool_calls", [])
            awaited = {call["id"] for call in calls}
            require_valid(calls or message.get("content"), "content or tool_calls must be set")
            require_valid(len(awaited) == len(calls), "Duplicate tool_call_id")
            require_valid(all(len(each) <= 40 for each in awaited), "tool_calls.id: string too long")
            require_valid(
                all(isinstance(call["function"]["arguments"], str) for call in calls), "expected a string"
            )
            lacks_reasoning = (
                _is_thinking_enabled(body) and body.get("tools") and not message.get("reasoning_content")
            )
            require_valid(
                not lacks_reasoning, "The `reasoning_content` in the thinking mode must be passed back"
            )


def accept(body):
    _check_parameters(body)
    _check_messages(body)
    messages = body["messages"]
    names = {call["id"]: call["function"]["name"] for each in messages for call in each.get("tool_calls", [])}
    return ModelInput(
        body,
        tools=[tool["function"]["name"] for tool in body.get("tools", [])],
        user_texts=[_user_text(body, each["content"]) for each in messages if each["role"] == "user"],
        results=[
            (names[each["tool_call_id"]], json.loads(each["content"]))
            for each in messages
            if each["role"] == "tool"
        ],
    )


def answer(body, model_turn, usage=None):
    message = {"role": "assistant", "content": model_turn.text or None}
    if _is_thinking_enabled(body):
        message["reasoning_content"] = "Let me think."
    if model_turn.calls:
        message["tool_calls"] = [
            {
                "id": given_id[0] if given_id else f"call_00_{uuid4().hex[:24]}",
                "type": "function",
                "function": {
                    "name": name,
                    "arguments": given if isinstance(given, str) else json.dumps(given),
                },
            }
            for name, given, *given_id in model_turn.calls
        ]
    stop = model_turn.stop or ("tool_calls" if model_turn.calls else "stop")
    return {
        "id": uuid4().hex,
        "object": "chat.completion",
        "model": body["model"],
        "choices": [{"index": 0, "message": message, "finish_reason": stop}],
        "usage": {
            "prompt_tokens": count_tokens(body),
            "completion_tokens": model_turn.output_tokens,
            **(usage or {}),
        },
    }


def error(status, message):
    kind = "server_error" if status >= 500 else "invalid_request_error"
    return {"error": {"message": message, "type": kind, "param": None, "code": None}}
