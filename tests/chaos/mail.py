"""Answers mail while workers are killed and both mail servers restart: `make mail-chaos`."""

import argparse
import logging
import time
from collections import Counter
from contextlib import ExitStack
from pathlib import Path
from tempfile import TemporaryDirectory

from tests.support.databases import Databases
from tests.support.mail.dovecot import Dovecot
from tests.support.mail.mailbox import Mailbox
from tests.support.mail.smtp import SmtpServer
from tests.support.servers import Postgres, wait_until
from tests.support.stack import Stack

SETTINGS = {
    "DESKHAND_WORKERS__LEASE_S": "4",
    "DESKHAND_WORKERS__RESEND_AFTER_S": "2",
    "DESKHAND_LIMITS__DAILY_TICKETS_PER_VERIFIED_SENDER": "1000000",
}
UNFINISHED = """
SELECT (SELECT count(*) FROM outbox WHERE status = 'pending')
    + (SELECT count(*) FROM tickets WHERE status IN ('queued', 'working'))
    + :mail_count - (SELECT count(*) FROM tickets)
"""


def build_environment(mailbox):
    return SETTINGS | mailbox.env(
        mode="auto", pull_every_s=1, settle_s=0.5, retry_s=[1] * 30, daily_replies_per_address=1_000_000
    )


def run_mail_chaos(stack, mailbox, mail_count, kill_count, timeout_s):
    """Return the number of mails by outcome. Each kill comes between accepting a mail and confirming it."""
    workers = {role: stack.spawn_command("worker", role) for role in ("steps", "reads", "writes")}
    wait_until(lambda: stack.run_sql("SELECT 1 FROM mailboxes WHERE started_at IS NOT NULL"))
    smtp, kill_indexes = (
        mailbox.smtp,
        [mail_count * (index + 1) // (kill_count + 2) for index in range(kill_count)],
    )

    def kill_workers():
        if kill_indexes and len(smtp.accepted) >= kill_indexes[0]:
            for role in ("writes", "steps") if len(kill_indexes) % 2 == 0 else ("writes",):
                workers[role].kill()
            kill_indexes.pop(0)

    def is_finished():
        for role, process in workers.items():
            if process.poll() is not None:
                workers[role] = stack.spawn_command("worker", role)
        return stack.run_sql(UNFINISHED, mail_count=mail_count)[0][0] == 0

    smtp.after_accept = kill_workers
    threads = [mailbox.open_thread("Where is my order ORD-1005?") for _ in range(mail_count)]
    wait_until(lambda: is_finished() or len(smtp.accepted) >= mail_count // 2, timeout_s)
    mailbox.dovecot.stop()
    smtp.__exit__()
    time.sleep(1)
    smtp.__enter__()
    mailbox.dovecot.start()
    mailbox.client.shutdown()
    mailbox.client = mailbox.dovecot.log_in(mailbox.address)
    wait_until(is_finished, timeout_s)
    assert not kill_indexes
    return count_outcomes(stack, mailbox, threads)


def count_outcomes(stack, mailbox, threads):
    reply_counts = Counter(str(mail["In-Reply-To"]).strip() for _, mail in mailbox.smtp.accepted)
    handed_off = {
        row[0] for row in stack.run_sql("SELECT external_id FROM tickets WHERE status = 'handed_off'")
    }
    outcomes = Counter()
    for thread in threads:
        reply_count = reply_counts[thread.root]
        if reply_count > 1:
            outcomes["duplicated"] += 1
        elif thread.id in handed_off and r"\Flagged" in thread.flags:
            outcomes["answered_and_with_staff" if reply_count else "with_staff"] += 1
        else:
            outcomes["answered" if reply_count else "lost"] += 1
    return outcomes


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--mails", type=int, default=500)
    parser.add_argument("--kills", type=int, default=4)
    options, started_at = parser.parse_args(), time.monotonic()
    logging.getLogger("mail.log").setLevel(logging.ERROR)  # aiosmtpd warns at each login
    with ExitStack() as running:
        enter = running.enter_context
        mailbox = enter(Mailbox(enter(Dovecot()), enter(SmtpServer())))
        directory, postgres = Path(enter(TemporaryDirectory())), enter(Postgres())
        databases = Databases(lambda: directory, lambda: postgres)
        url = databases.create_database(directory / "home", on_postgres=True, sample=True)
        stack = enter(Stack(directory, postgres, build_environment(mailbox), ready_database=url))
        outcomes = run_mail_chaos(stack, mailbox, options.mails, options.kills, timeout_s=1200)
    print(f"{dict(outcomes)} in {time.monotonic() - started_at:.0f} s")
    return bool(outcomes["duplicated"] or outcomes["lost"])


if __name__ == "__main__":
    raise SystemExit(main())
