from tests.chaos.mail import build_environment, run_mail_chaos
from tests.support.mail.dovecot import Dovecot
from tests.support.mail.mailbox import Mailbox
from tests.support.mail.smtp import SmtpServer


def test_no_mail_is_answered_twice_or_lost(new_stack):
    with (
        Dovecot() as dovecot,
        SmtpServer() as smtp,
        Mailbox(dovecot, smtp) as mailbox,
        new_stack("production", build_environment(mailbox)) as stack,
    ):
        outcomes = run_mail_chaos(stack, mailbox, mail_count=20, kill_count=1, timeout_s=150)
    assert (outcomes["duplicated"], outcomes["lost"]) == (0, 0)
    assert outcomes["answered_and_with_staff"] >= 1 and outcomes["answered"] >= 14
