"""The command, with real workers."""

import csv
import os
import signal
import threading

from tests.services.backlog.conftest import model  # noqa: F401 (a fixture with the batch API)
from tests.services.backlog.harness import build_questions, write_tickets
from tests.support.servers import wait_until
from tests.support.stack import list_children

CONFIG = """
[routing]
pin = "sonnet"
[workers]
lease_s = 3
resend_after_s = 2
[backlog]
nice = 0
workers = 1
portion = 5
batch_poll_s = 1
"""


def read_results(stack):
    with (stack.directory / "replies.csv").open(encoding="utf-8-sig", newline="") as file:
        return [(row["ticket_id"], row["status"]) for row in csv.DictReader(file)]


def test_after_ctrl_c_the_same_command_repeats_nothing(new_stack, model):  # noqa: F811
    with new_stack("embedded", model.env(), CONFIG) as stack:
        command = (
            "backlog",
            "run",
            write_tickets(build_questions(12), stack.directory / "in.csv"),
            "--out",
            "replies.csv",
        )
        model.flowing.clear()
        first = stack.spawn_command(*command, "--deadline", "8h")
        wait_until(lambda: model.batches, 120)
        first.send_signal(signal.SIGINT)
        assert first.wait(60) == 130
        model.flowing.set()
        assert "Answered 12" in " ".join(stack.run_command(*command).stdout.split())
        assert read_results(stack) == [(f"T{number}", "answered") for number in range(12)]
        assert (model.billed_in_batches, model.live_calls) == (12, 0)


def test_under_up_a_worker_killed_while_creating_a_batch_neither_loses_nor_repeats_it(new_stack, model):  # noqa: F811
    with new_stack("production", model.env(), CONFIG) as stack:
        killed = threading.Event()

        def kill_the_sender(create):
            created = create()
            if not killed.is_set():
                killed.set()
                os.kill(stack.get_pid("backlog"), signal.SIGKILL)
            return created

        model.on_create = kill_the_sender
        stack.start_all()
        assert not any(line.endswith("backlog") for line in list_children(stack.launcher.pid).values())
        file = write_tickets(build_questions(12), stack.directory / "in.csv")
        stack.run_command("backlog", "run", file, "--out", "replies.csv", "--detach")
        wait_until((stack.directory / "replies.csv").exists, 150)
        assert read_results(stack) == [(f"T{number}", "answered") for number in range(12)]
        assert (killed.is_set(), model.billed_in_batches, model.live_calls) == (True, 12, 0)
