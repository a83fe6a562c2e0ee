"""The providers' prompt caches. A token is four bytes of JSON, and a photo a fixed number."""

import hashlib
import json
import time
from collections import Counter

from tests.support.scripts import count_tokens

PHOTO_TOKENS = 1500


def list_prefixes(model, parts):
    """For each part, the digest and the token count of everything up to its end."""
    digest, total, found = hashlib.sha256(model.encode()), 0, []
    for part in parts:
        digest.update(json.dumps(part).encode())
        is_photo = isinstance(part, dict) and part.get("type") in ("image", "image_url")
        total += PHOTO_TOKENS if is_photo else count_tokens(part)
        found.append((digest.digest(), total))
    return found


class BreakpointCache:
    """Anthropic's: written only at breakpoints, and read by looking back 20 blocks from each."""

    MINIMUM = 512
    LOOK_BACK = 20

    def __init__(self, clock=time.monotonic):
        self.clock, self.entries = clock, {}

    def usage(self, body):
        def to_blocks(content):
            return [{"type": "text", "text": content}] if isinstance(content, str) else content

        fixed = [*body.get("tools", []), *to_blocks(body.get("system", []))]
        said = [
            {"role": each["role"], **block}
            for each in body["messages"]
            for block in to_blocks(each["content"])
        ]
        blocks = fixed + said
        marks = {
            index: block["cache_control"] for index, block in enumerate(blocks) if "cache_control" in block
        }
        if "cache_control" in body:
            marks.setdefault(len(blocks) - 1, body["cache_control"])
        bare = [{key: value for key, value in block.items() if key != "cache_control"} for block in blocks]
        ends = list_prefixes(body["model"], bare)
        effort = str(body.get("output_config")).encode()  # a change of effort invalidates the messages
        ends[len(fixed) :] = [(digest + effort, size) for digest, size in ends[len(fixed) :]]
        read, written = self._use(ends, marks)
        return {
            "input_tokens": ends[-1][1] - read - written.total(),
            "cache_read_input_tokens": read,
            "cache_creation_input_tokens": written.total(),
            "cache_creation": {f"ephemeral_{ttl}_input_tokens": written[ttl] for ttl in ("5m", "1h")},
        }

    def _use(self, ends, marks):
        now = self.clock()
        reachable = [ends[at] for mark in marks for at in range(max(0, mark - self.LOOK_BACK), mark + 1)]
        hits = [(size, key) for key, size in reachable if self.entries.get(key, (now, 0))[0] > now]
        for _, key in hits:
            self.entries[key] = (now + self.entries[key][1], self.entries[key][1])
        read = covered = max(hits, default=(0, None))[0]
        written = Counter()
        for index, mark in sorted(marks.items()):
            (key, size), ttl = ends[index], mark.get("ttl", "5m")
            if size >= self.MINIMUM and size > covered:
                written[ttl] += size - covered
                covered, seconds = size, 3600 if ttl == "1h" else 300
                self.entries[key] = (now + seconds, seconds)
        return read, written


class AutomaticCache:
    """A whole earlier request hits at once.

    A shared prefix hits on the third request at DeepSeek, and only at an explicit breakpoint at OpenAI.
    """

    def __init__(self):
        self.sightings = Counter()

    def usage(self, body):
        parts = [body.get("tools", [])]
        for message in body["messages"]:
            parts += message["content"] if isinstance(message["content"], list) else [message]
        ends = list_prefixes(body["model"], parts)
        total = ends[-1][1]
        hit = max((size for key, size in ends if self.sightings[key] >= 2), default=0)
        if body["model"].startswith("deepseek"):
            self.sightings.update([key for key, _ in ends] + [ends[-1][0]])
            hit -= hit % 64
            cached = {"prompt_cache_hit_tokens": hit, "prompt_cache_miss_tokens": total - hit}
        else:
            marked = [
                key for part, (key, _) in zip(parts, ends, strict=True) if "prompt_cache_breakpoint" in part
            ]
            self.sightings.update([*marked, ends[-1][0]] * 2)
            cached = {"prompt_tokens_details": {"cached_tokens": hit - hit % 128 if hit >= 1024 else 0}}
        return {"prompt_tokens": total, **cached}
