"""A private PgBouncer in transaction pooling mode."""

import os
import shutil
import signal
import subprocess
import tempfile
from pathlib import Path

import psycopg

from tests.support.servers import Server, find_free_port, find_program, wait_until

CONFIG = """\
[databases]
* = host=127.0.0.1 port={postgres_port} user=deskhand
[pgbouncer]
listen_addr = 127.0.0.1
listen_port = {port}
unix_socket_dir =
auth_type = any
pool_mode = transaction
default_pool_size = 3
min_pool_size = 3
server_round_robin = 1
"""


class PgBouncer(Server):
    """Consecutive transactions use different server connections, so any session state is lost at once."""

    stop_signal = signal.SIGKILL

    def __init__(self, postgres):
        self.program, self.postgres = find_program("pgbouncer"), postgres
        self.directory, self.port = tempfile.mkdtemp(), find_free_port()
        Path(self.directory, "pgbouncer.ini").write_text(
            CONFIG.format(postgres_port=postgres.port, port=self.port)
        )

    def get_pooled_url(self, direct_url):
        return direct_url.replace(f":{self.postgres.port}/", f":{self.port}/")

    def start(self):
        user = "nobody" if os.geteuid() == 0 else None  # PgBouncer refuses to run as root
        if user:
            shutil.chown(self.directory, user)
        self.process = subprocess.Popen(
            [self.program, "--quiet", "pgbouncer.ini"], cwd=self.directory, user=user
        )
        url = self.get_pooled_url(self.postgres.url("postgres"))
        wait_until(lambda: psycopg.connect(url), ignoring=psycopg.OperationalError).close()
