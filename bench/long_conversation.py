"""Input tokens of a 40-turn ticket, compacted and replayed in full. A simulation: the model is scripted.

python -m bench.long_conversation
"""

import multiprocessing
import os
import re
import tempfile
from concurrent.futures import ProcessPoolExecutor
from pathlib import Path

from agent.state import Sender
from config.settings import Settings
from models.tickets.intake import IncomingMessage
from models.tickets.repository import TRIAL
from services.evaluation.replay import initialise_process, run_until_idle
from services.evaluation.sandbox import create_sandbox_settings, populate_shop
from services.intake.messages import receive_message
from tests.support.model_server import ModelServer
from tests.support.scripts import ModelTurn, call_tool, count_tokens

TURNS = 40
FIRST = "Hello, I'm writing about order ORD-1002. The keyboard is nice but I have some questions."
LAST = "Which order did I first write about?"
# Each message, and the look-up that the model makes for it.
MIDDLE = {
    "Do you have a speaker that I could take to the beach?": call_tool("search_products", query="speaker"),
    "배송비는 얼마이고 보통 며칠 걸리나요? 주말에도 배송되는지 궁금합니다.": call_tool(
        "search_faq", query="배송비"
    ),
    "I see. I work from home, so comfort matters more to me than looks.": None,
    "Is the laptop stand in stock? I might want two.": call_tool(
        "check_product_inventory", product_id="P202"
    ),
    "비슷한 헤드폰도 추천해 주실 수 있나요? 선물용으로 생각 중입니다.": call_tool(
        "recommend_similar_products", product_id="P101"
    ),
    "Let me talk that over with my partner and think about it a little.": None,
}
REPLY = (
    "Thank you for asking. I have looked into it, and the details above should answer your question. "
    "Tell me a little more about how you plan to use it, and I will gladly narrow the choice down."
)
# As long as a summary may be, and without the order number, which only the code can then have kept.
SUMMARY = " ".join(["The customer asked about products and shipping, and was answered."] * 15)


def script_turn(model_input):
    if not model_input.tools:
        return ModelTurn(SUMMARY)
    latest = next(text for text in reversed(model_input.user_texts) if "(sent " in text)
    if LAST in latest:
        return ModelTurn(f"It was {re.search(r'ORD-[0-9]+', model_input.user_texts[0])[0]}.")
    look_up = next((each for message, each in MIDDLE.items() if message in latest), None)
    made = look_up and model_input.results and model_input.results[-1][0] == look_up.calls[0][0]
    return look_up if look_up and not made else ModelTurn(REPLY)


def run_conversation():
    messages = [FIRST, *(list(MIDDLE) * TURNS)[: TURNS - 2], LAST]
    for number, text in enumerate(messages):
        stored = receive_message(
            IncomingMessage(TRIAL, "long", str(number), text, Sender("C001", None, "verified"))
        )
        trace = run_until_idle(stored.ticket_id)
    assert (trace["status"], len(trace["replies"])) == ("answered", TURNS), trace["hand_off_reason"]
    return trace


def measure_conversation(*, prefetch, compacted):
    with ModelServer(script_turn) as model, tempfile.TemporaryDirectory() as home:
        os.environ.update(model.env())
        settings = Settings(
            routing={"pin": "sonnet", "prefetch": prefetch},
            context={} if compacted else {"compact_after_tokens": 10**9},
            costs={"ticket_cap_usd": 1000},
        )
        settings = create_sandbox_settings(settings, Path(home))
        populate_shop(settings, settings, None, sample=True)
        with ProcessPoolExecutor(
            1, multiprocessing.get_context("spawn"), initialise_process, (settings,)
        ) as pool:
            trace = pool.submit(run_conversation).result()
        assert not model.rejections, model.rejections
        sent = sum(count_tokens(model_input.body) for model_input in model.seen)
        return (
            sent,
            sum(not model_input.tools for model_input in model.seen),
            trace["replies"][-1]["text"].splitlines()[0],
        )


def main():
    for name in [
        name for name in os.environ if name.startswith(("ANTHROPIC_", "OPENAI_", "DEEPSEEK_", "DESKHAND_"))
    ]:
        del os.environ[name]
    for prefetch in (True, False):
        full, _, _ = measure_conversation(prefetch=prefetch, compacted=False)
        sent, summaries, answer = measure_conversation(prefetch=prefetch, compacted=True)
        print(
            f"Prefetch {'on' if prefetch else 'off'}: {sent:,} input tokens against {full:,}, {1 - sent / full:.0%}"
            f" fewer, {summaries} summaries included. Asked at turn {TURNS} for the first order: {answer}"
        )


if __name__ == "__main__":
    main()
