"""Private Redis and Postgres servers on loopback."""

import os
import shutil
import signal
import socket
import subprocess
import tempfile
import time
from pathlib import Path
from random import SystemRandom
from uuid import uuid4

import psycopg
import pytest
import redis


def find_free_port():
    """Below the range that outgoing connections draw from, so that none takes it before its server does."""
    while True:
        port = SystemRandom().randrange(10_000, 32_000)
        with socket.socket() as probe:
            if probe.connect_ex(("127.0.0.1", port)):
                return port


def wait_until(condition, timeout=120, ignoring=()):
    """The first true value that `condition` returns."""
    give_up = time.monotonic() + timeout
    while True:
        try:
            if value := condition():
                return value
        except ignoring:
            pass
        assert time.monotonic() < give_up, f"still not so after {timeout} s"
        time.sleep(0.05)


def find_program(name):
    """Skips the test if the program is missing, except in CI."""
    debian = sorted(Path("/usr/lib/postgresql").glob(f"*/bin/{name}"))
    path = str(debian[-1]) if debian else shutil.which(name)
    if path is None:
        (pytest.fail if os.environ.get("CI") == "true" else pytest.skip)(f"{name} is not installed")
    return path


class Server:
    stop_signal = signal.SIGTERM

    def __enter__(self):
        self.start()
        return self

    def stop(self, how=None):
        self.process.send_signal(how or self.stop_signal)
        self.process.wait()

    def __exit__(self, *_):
        self.stop()
        shutil.rmtree(self.directory)


class Redis(Server):
    def __init__(self, arguments=("--save", ""), password=None):
        self.command = [find_program("redis-server"), *arguments]
        self.directory, self.port = tempfile.mkdtemp(), find_free_port()
        self.url = f"redis://{f':{password}@' if password else ''}127.0.0.1:{self.port}/0"
        self.client = redis.Redis.from_url(self.url)

    def start(self):
        address = ["--bind", "127.0.0.1", "--port", str(self.port)]
        self.process = subprocess.Popen(
            [*self.command, *address], cwd=self.directory, stdout=subprocess.DEVNULL
        )
        wait_until(self.client.ping, ignoring=redis.RedisError)


class Postgres(Server):
    stop_signal = signal.SIGQUIT  # at once, with no checkpoint

    def __init__(self, fsync=False):
        initdb = Path(find_program("initdb"))
        self.directory, self.port = tempfile.mkdtemp(), find_free_port()
        self.run_as = {"cwd": self.directory, "stdout": subprocess.DEVNULL, "stderr": subprocess.DEVNULL}
        if os.geteuid() == 0:  # Postgres refuses to run as root
            shutil.chown(self.directory, "nobody")
            self.run_as["user"] = "nobody"
        options = "-D data -U deskhand -A trust -E UTF8 --no-locale --no-sync".split()
        subprocess.run([initdb, *options], check=True, **self.run_as)
        self.command = [initdb.with_name("postgres"), "-D", "data", "-h", "127.0.0.1", "-k", ""]
        self.command += ["-p", str(self.port), "-c", f"fsync={fsync}", "-c", "max_connections=300"]

    def url(self, name):
        return f"postgresql://deskhand@127.0.0.1:{self.port}/{name}"

    def start(self):
        self.process = subprocess.Popen(self.command, **self.run_as)
        wait_until(lambda: psycopg.connect(self.url("postgres")), ignoring=psycopg.OperationalError).close()

    def new_database(self, template="template1"):
        name = f"test_{uuid4().hex}"
        with psycopg.connect(self.url("postgres"), autocommit=True) as connection:
            connection.execute(f"CREATE DATABASE {name} TEMPLATE {template}")
        return self.url(name)
