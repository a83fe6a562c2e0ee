"""Sends the demo's tickets and prints their outcomes."""

import tomllib
from collections.abc import Callable

from rich.console import Console
from rich.table import Table
from rich.text import Text

from agent.json_utils import Json
from agent.money import format_usd
from agent.state import Sender
from agent.transcript import PLAYBOOK
from cli import supervisor
from cli.output import format_outcome
from cli.polling import wait_for_trace
from cli.processes import LOOPBACK
from cli.startup import open_database
from config.errors import ConfigError
from config.home import get_api_key
from config.settings import CONFIG_DIRECTORY, get_settings
from connectors.shops.builtin.sample import import_sample
from models.tickets.intake import IncomingMessage
from models.tickets.repository import API
from services.intake.messages import receive_message
from workers.temporary import run_temporary_workers


def _describe_tier(trace: Json) -> str:
    if trace["task_type"] == "human":
        return "none (a person)"
    by_template = trace["status"] == "answered" and trace["replies"][0]["author"] == PLAYBOOK
    return "direct (no model)" if by_template and trace["task_type"] == "lookup" else str(trace["tier"])


def _build_ticket_table(trace: Json) -> Table:
    tools = [
        call["name"] + ("" if call["status"] == "ok" else f" (refused: {call['result']['error']})")
        for call in trace["tool_calls"]
    ]
    rows = {
        trace["ticket_id"]: Text(f"{trace['customer_id']}: {trace['messages'][0]['text']}", "bold"),
        "task type": Text(f"{trace['task_type']}; tier with keys: {_describe_tier(trace)}"),
        "tools": Text(", ".join(tools)),
        "reply": Text(trace["replies"][-1]["text"].replace("\n\n", "\n"), "green"),
        "status": Text(format_outcome(trace)),
    }
    card = Table.grid(padding=(0, 2))
    card.add_column(style="dim", min_width=9)
    card.add_column(overflow="fold")
    for label, value in rows.items():
        card.add_row(label, value)
    return card


def answer_tickets(keep_running: Callable[[], None]) -> None:
    console = Console()
    tickets = tomllib.loads((CONFIG_DIRECTORY / "demo_tickets.toml").read_text("utf-8"))["tickets"]
    stored = [
        receive_message(
            IncomingMessage(
                API, f"demo-{number}", "1", each["text"], Sender(each["customer"], None, "verified")
            )
        )
        for number, each in enumerate(tickets, 1)
    ]
    traces = []
    for ticket in stored:
        traces.append(wait_for_trace(ticket.ticket_id, keep_running))
        console.print(_build_ticket_table(traces[-1]), "")
    calls, cost = sum(len(each["model_calls"]) for each in traces), sum(each["cost_usd"] for each in traces)
    console.print(f"{len(traces)} tickets, {calls} model calls, {format_usd(cost)}.", highlight=False)


def _serve_demo(port: int, flower_port: int) -> None:
    settings = get_settings()
    with (
        (settings.home / "workers.log").open("ab") as log,
        supervisor.run_all_processes(LOOPBACK, port, flower_port, log) as launcher,
    ):
        # Flower shows only the tasks that it has seen run.
        supervisor.wait_until_listening(launcher, LOOPBACK, port, flower_port)
        answer_tickets(launcher.restart_dead)
        print(f"\nConsole: http://{LOOPBACK}:{port}  Sign in with the key {get_api_key(settings)}")
        print(f"Flower:  http://{LOOPBACK}:{flower_port}  Sign in as deskhand, with the same key.")
        print("Ctrl-C ends the demo and deletes its data.", flush=True)
        supervisor.supervise_processes(launcher)


def run_demo(*, live: bool, serve_on: tuple[int, int] | None) -> None:
    settings = get_settings()
    if live and not any(provider.api_key for provider in settings.providers.values()):
        raise ConfigError("--live needs ANTHROPIC_API_KEY, DEEPSEEK_API_KEY or OPENAI_API_KEY.")
    import_sample(open_database(), settings)
    if serve_on:
        _serve_demo(*serve_on)
        return
    with run_temporary_workers(grace_s=0) as keep_running:
        answer_tickets(keep_running)
    if not live:
        print("No model was called: the playbook wrote these replies. With a key, try --live.")
