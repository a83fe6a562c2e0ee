"""A private Dovecot on loopback. Every user name has a mailbox, with the same password."""

import grp
import os
import pwd
import signal
import socket
import subprocess
import tempfile
from pathlib import Path

import trustme
from imapclient import IMAPClient

from tests.support.servers import Server, find_free_port, find_program, wait_until

PASSWORD = "local-p@ss/word"
_CONFIG = """
base_dir = {directory}/run
state_dir = {directory}/state
log_path = {directory}/dovecot.log
protocols = imap
listen = 127.0.0.1
ssl_cert = <{directory}/server.pem
ssl_key = <{directory}/server.pem
auth_mechanisms = plain xoauth2
auth_failure_delay = 0
default_login_user = {user}
default_internal_user = {user}
default_internal_group = {group}
first_valid_uid = 1
mail_location = sdbox:~/mail
mail_fsync = never
passdb {{
  driver = static
  args = password={password} nodelay=y
}}
userdb {{
  driver = static
  args = uid={user} gid={group} home={directory}/users/%u allow_all_users=yes
}}
namespace inbox {{
  inbox = yes
  mailbox "Sent Items" {{
    special_use = \\Sent
    auto = create
  }}
  mailbox Drafts {{
    special_use = \\Drafts
    auto = create
  }}
}}
service anvil {{
  chroot =
  unix_listener anvil-auth-penalty {{
    mode = 0
  }}
}}
service imap-login {{
  chroot =
  service_count = 0
  inet_listener imap {{
    port = {port}
  }}
  inet_listener imaps {{
    port = {tls_port}
  }}
}}
"""


class Dovecot(Server):
    def __init__(self):
        self.program = find_program("dovecot")
        self.directory = Path(tempfile.mkdtemp())
        self.port, self.tls_port = find_free_port(), find_free_port()
        authority, self.ca_file = trustme.CA(), self.directory / "ca.pem"
        authority.cert_pem.write_to_path(self.ca_file)
        self.certificate = authority.issue_cert("127.0.0.1")
        self.certificate.private_key_and_cert_chain_pem.write_to_path(self.directory / "server.pem")
        account = pwd.getpwuid(os.geteuid()) if os.geteuid() else pwd.getpwnam("nobody")
        os.chown(self.directory, account.pw_uid, account.pw_gid)
        names = {"user": account.pw_name, "group": grp.getgrgid(account.pw_gid).gr_name}
        (self.directory / "dovecot.conf").write_text(_CONFIG.format(password=PASSWORD, **names, **vars(self)))

    def start(self):
        self.process = subprocess.Popen(
            [self.program, "-F", "-c", self.directory / "dovecot.conf"], start_new_session=True
        )
        wait_until(lambda: is_listening(self.port), 30)

    def stop(self, how=None):
        """Kill the whole process group, so that open sessions end too."""
        os.killpg(self.process.pid, how or signal.SIGKILL)
        self.process.wait()
        (self.directory / "run/master.pid").unlink(missing_ok=True)
        wait_until(lambda: not is_listening(self.port))

    def log_in(self, user):
        client = IMAPClient("127.0.0.1", self.port, ssl=False, timeout=60)
        client.login(user, PASSWORD)
        return client


def is_listening(port):
    with socket.socket() as probe:
        return probe.connect_ex(("127.0.0.1", port)) == 0
