"""Deskhand's processes, one for each role, and the harm that can be done to them."""

import os
import signal
import subprocess
import threading
import time
from contextlib import suppress

from tests.support.servers import wait_until
from tests.support.stack import list_children
from workers.process import LAUNCHER_PID, build_command
from workers.roles import ROLES

WORKERS = ("steps", "reads", "writes", "custom")


class Fleet:
    def __init__(self, stack, fenced):
        self._stack, self._fenced = stack, fenced
        self._started, self._current, self._thaws = [], {}, []
        self.unplanned_exits = 0

    def __enter__(self):
        for role in ("web", *WORKERS):
            self._start_role(role)
        return self

    def __exit__(self, *_):
        for process in self._started:
            _kill_group(process)

    def _start_role(self, role):
        if role == "web":
            arguments = build_command("web", "127.0.0.1", self._stack.port)
        else:
            patched = not self._fenced and ROLES[role].pool == "gevent"
            arguments = build_command("tests.chaos.unfenced" if patched else "workers", role)
        log = self._stack.directory / f"{len(self._started):03}-{role}.log"
        env = self._stack.env | {LAUNCHER_PID: str(os.getpid())}
        with log.open("wb") as output:
            process = subprocess.Popen(
                arguments,
                cwd=self._stack.directory,
                env=env,
                stdout=output,
                stderr=output,
                start_new_session=True,
            )
        process.log = log
        self._started.append(process)
        self._current[role] = process
        return process

    def restart_dead(self):
        """As a supervisor would."""
        for role, process in self._current.items():
            if process.poll() is not None:
                self.unplanned_exits += 1
                _kill_group(process)
                self._start_role(role)

    def wait_until_ready(self, role):
        wait_until(
            lambda: self.restart_dead() or role == "web" or _is_ready(self._current[role]), timeout=120
        )

    def kill_role(self, role):
        _kill_group(self._current[role])
        self._start_role(role)

    def kill_child(self):
        os.kill(max(wait_until(lambda: list_children(self._current["custom"].pid))), signal.SIGKILL)

    def freeze_role(self, role, seconds):
        """Another worker takes over. The frozen one then wakes, finishes what it held, and is drained."""
        frozen = self._current[role]
        os.killpg(frozen.pid, signal.SIGSTOP)
        stand_in = self._start_role(role)

        def resume_process():
            wait_until(lambda: _is_ready(stand_in) or stand_in.poll() is not None, timeout=120)
            time.sleep(seconds)
            with suppress(ProcessLookupError):
                os.killpg(frozen.pid, signal.SIGCONT)
            frozen.terminate()
            frozen.wait()
            _kill_group(frozen)

        self._thaws.append(threading.Thread(target=resume_process, daemon=True))
        self._thaws[-1].start()

    @property
    def all_thawed(self):
        return not any(thread.is_alive() for thread in self._thaws)


def _is_ready(process):
    with process.log.open("rb") as log:
        return b"worker_ready" in log.read(100_000)


def _kill_group(process):
    if not getattr(process, "group_ended", False):  # its id may be another's by now
        process.group_ended = True
        with suppress(ProcessLookupError, PermissionError):
            os.killpg(process.pid, signal.SIGKILL)
        process.wait()
