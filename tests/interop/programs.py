"""Installs third-party programs, each in its own environment, and runs them on loopback."""

import os
import signal
import subprocess
import sys
from contextlib import contextmanager, suppress

import httpx2

from tests.support.servers import wait_until
from tests.support.stack import clean_environment

START_TIMEOUT_S = 300


def install_python_program(directory, program, *requirements):
    """Return the path of `program`, after installing `requirements` in `directory` if it is missing."""
    path = directory / "bin" / program
    if not path.exists():
        subprocess.run([sys.executable, "-m", "venv", directory], check=True)
        subprocess.run([directory / "bin/pip", "install", "--quiet", *requirements], check=True)
    return path


def install_conda_program(directory, program, specification):
    path = directory / "bin" / program
    if not path.exists():
        options = ["--quiet", "--yes", "--prefix", directory, "--channel", "conda-forge"]
        subprocess.run(["micromamba", "create", *options, specification], check=True)
    return path


def build_environment(**variables):
    """Omit `PYTHONPATH`, because Deskhand's package names could shadow the program's own."""
    return {name: value for name, value in clean_environment().items() if name != "PYTHONPATH"} | variables


@contextmanager
def run_server(command, directory, health_url, env):
    """Run `command` until the block ends. Its output is in `directory / "server.log"`."""
    log_path = directory / "server.log"
    with log_path.open("wb") as log:
        process = subprocess.Popen(
            list(map(str, command)), cwd=directory, env=env, stdout=log, stderr=log, start_new_session=True
        )

    def is_ready():
        assert process.poll() is None, log_path.read_text()[-3000:]
        return httpx2.get(health_url).is_success

    try:
        wait_until(is_ready, START_TIMEOUT_S, ignoring=httpx2.TransportError)
        yield
    finally:
        with suppress(ProcessLookupError):
            os.killpg(process.pid, signal.SIGKILL)
        process.wait()
