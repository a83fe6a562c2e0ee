"""CPU for one model call, from a neutral transcript to a priced answer, against the SDK's own `create`.

python -m bench.model_call [--calls 2000] [--at-once 1]
"""

# ruff: noqa: E402
from gevent import monkey

monkey.patch_all()

import argparse
import subprocess
import sys
import time
from datetime import UTC, datetime

import anthropic
import openai
from gevent.pool import Pool

from agent.llm.protocol import ModelRequest
from agent.llm.request_builder import build_prefix
from agent.tools.registry import build_tool_registry
from agent.transcript import Entry, ToolCall, ToolResult
from config.providers import Provider
from config.settings import Settings
from connectors.llm import anthropic_messages, chat_completions
from connectors.llm.prices import compute_cost_usd
from connectors.llm.providers import create_model_client
from tests.support.model_server import KEY

# In a process of its own, so that its CPU is not counted.
SERVER = """
import sys, time
from tests.support.model_server import ModelServer
from tests.support.scripts import ModelTurn
with ModelServer(lambda _: time.sleep(float(sys.argv[1])) or ModelTurn("Hello")) as server:
    print(server.url, flush=True)
    sys.stdin.read()
"""
ORDER = {"order_id": "ORD-1001", "items": [{"name": "무선 이어폰", "quantity": 1, "price": "89000 KRW"}] * 4}
ENTRIES = [
    Entry("customer", "Where is my order?"),
    *(
        Entry("agent", calls=(ToolCall(f"call_{turn}", "list_orders", {}, ToolResult(ORDER)),))
        for turn in range(3)
    ),
]


def measure_cpu_ms(work, calls, concurrency):
    Pool(concurrency).map(lambda _: work(), range(concurrency))
    started = time.process_time()
    Pool(concurrency).map(lambda _: work(), range(calls))
    return (time.process_time() - started) / calls * 1000


def compare_clients(tier_name, url, calls, concurrency):
    settings = Settings()
    tier = settings.tiers[tier_name]
    request = ModelRequest(
        tier, build_prefix(settings, build_tool_registry(settings, []), may_write=True), ENTRIES
    )
    provider = Provider(api=tier.provider, base_url=url, api_key=KEY)
    model = create_model_client(provider, 120)

    def call_connector():
        compute_cost_usd(tier.model, model.send_request(request).usage, datetime.now(UTC), settings)

    if tier.provider == "anthropic":
        create = anthropic.Anthropic(api_key=KEY, base_url=url).messages.create
        body = anthropic_messages.render_request(request)
    else:
        create = openai.OpenAI(api_key=KEY, base_url=url).chat.completions.create
        body = chat_completions.render_request(request, "deepseek")
        body["extra_body"] = {"thinking": body.pop("thinking")}
    mine, plain = (
        measure_cpu_ms(call_connector, calls, concurrency),
        measure_cpu_ms(lambda: create(**body), calls, concurrency),
    )
    print(f"{tier.provider}: {mine:.2f} ms a call, {mine / plain:.2f} of the SDK's create ({plain:.2f} ms)")


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--calls", type=int, default=2000)
    parser.add_argument(
        "--at-once", dest="concurrency", type=int, default=1, help="above 1, the model takes a second"
    )
    options = parser.parse_args()
    command = [sys.executable, "-c", SERVER, str(int(options.concurrency > 1))]
    with subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE, text=True) as server:
        url = server.stdout.readline().strip()
        compare_clients("sonnet", url, options.calls, options.concurrency)
        compare_clients("deepseek", f"{url}/deepseek", options.calls, options.concurrency)


if __name__ == "__main__":
    main()
