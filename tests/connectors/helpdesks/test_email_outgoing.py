"""Sending over SMTP: headers, unknown outcomes, TLS and credentials."""

from urllib.parse import parse_qsl

import pytest

from cli.connection_diagnostics import check_connections
from config.errors import ConfigError
from config.settings import get_settings
from models.delivery import review
from tests.connectors.helpdesks.conftest import for_helpdesks
from tests.connectors.helpdesks.test_contract import TRACKING, WHERE, get_trace
from tests.support.http_server import HttpServer, Response
from tests.support.mail.dovecot import PASSWORD
from tests.support.mail.mailbox import SENT
from tests.support.mail.smtp import SmtpServer

with_mailbox = for_helpdesks("email")


def run_doctor():
    [(verdict, _, detail)] = check_connections(get_settings())
    return verdict, detail


@with_mailbox
def test_reply_is_threaded_marked_as_automatic_and_copied_to_sent(connect, helpdesk):
    harness = connect(display_name="민아 상점")
    thread = harness.receive_webhook(helpdesk, helpdesk.open_thread(WHERE, subject=WHERE))
    [reply], [copy] = thread.sent_mails, helpdesk.list_mails(SENT)
    assert (reply["In-Reply-To"], reply["Subject"]) == (thread.root, f"Re: {WHERE}")
    assert (reply["Auto-Submitted"], reply["From"]) == ("auto-replied", f"민아 상점 <{helpdesk.address}>")
    assert (
        copy["Message-ID"] == reply["Message-ID"] == f"<reply.{harness.list_rows('outbox')[0].key}@shop.test>"
    )
    assert thread.flags == {r"\Answered", r"\Seen"}


@with_mailbox
def test_draft_is_ready_to_send_and_its_subject_stays_text(connect, helpdesk):
    harness = connect(mode="draft")
    subject = "=?utf-8?q?a=0D=0ABcc:_x@other.test_=3D=3Futf-8=3Fq=3Fb=3F=3D?="
    helpdesk.append_mail(f"From: alex@example.com\r\nSubject: {subject}\r\n\r\n{WHERE}".encode())
    harness.receive_webhook(helpdesk, None)
    [draft] = helpdesk.list_mails("Drafts")
    assert draft["Subject"] == "Re: a Bcc: x@other.test =?utf-8?q?b?="
    assert (draft["To"], draft["Bcc"], draft["Auto-Submitted"]) == ("alex@example.com", None, None)
    assert "Draft by" not in draft.get_content() and helpdesk.smtp.accepted == []


@with_mailbox
@pytest.mark.parametrize(("fault", "accepted_count"), [("answer_lost", 1), ("request_lost", 0)])
def test_unknown_smtp_outcome_is_repeated_only_by_staff(connect, helpdesk, fault, accepted_count):
    harness = connect()
    helpdesk.post_faults = [fault, fault]
    thread = harness.receive_webhook(helpdesk, helpdesk.open_thread(WHERE))
    for attempt_count in (1, 2):
        for _ in range(3):
            harness.run_delayed_tasks()
        [delivery] = harness.run_query(review.list_failed_deliveries)
        assert (len(thread.replies), delivery.status) == (accepted_count * attempt_count, "unknown")
        harness.run_query(review.retry_delivery, delivery.id)
    harness.run_tasks()
    assert len(thread.replies) == accepted_count * 2 + 1
    assert len({mail["Message-ID"] for mail in thread.sent_mails}) == 1
    assert TRACKING in thread.notes[0] and r"\Flagged" in thread.flags


@with_mailbox
def test_copy_that_the_server_made_resolves_an_unknown_outcome(connect, helpdesk):
    harness = connect()
    helpdesk.post_faults = ["answer_lost"]
    thread = harness.receive_webhook(helpdesk, helpdesk.open_thread(WHERE))
    copy = thread.sent_mails[0]
    copy.replace_header("Message-ID", "<rewritten@shop.test>")
    helpdesk.append_mail(copy.as_bytes(), SENT)
    harness.run_delayed_tasks()
    ticket = get_trace(harness, helpdesk, thread)
    assert (ticket["status"], ticket["replies"][0]["delivery"]) == ("answered", "sent")
    assert (len(thread.replies), len(helpdesk.list_mails(SENT))) == (1, 1)


@with_mailbox
def test_temporary_refusal_is_retried(connect, helpdesk):
    harness = connect()
    helpdesk.post_faults = [451]
    thread = harness.receive_webhook(helpdesk, helpdesk.open_thread(WHERE))
    assert thread.replies == []
    harness.run_delayed_tasks()
    assert (len(thread.replies), harness.list_rows("outbox")[0].status) == (1, "sent")


@with_mailbox
def test_posts_beyond_the_rate_limit_wait_and_cost_no_attempt(connect, helpdesk):
    harness = connect(posts_per_minute=2)
    threads = [helpdesk.open_thread(WHERE) for _ in range(4)]
    harness.receive_webhook(helpdesk, threads[0])
    waiting = [row.failures for row in harness.list_rows("outbox") if row.status == "pending"]
    assert len(helpdesk.smtp.accepted) == 4 - len(waiting) <= 2 and not any(waiting)


@with_mailbox
@pytest.mark.parametrize("implicit_tls", [False, True])
def test_tls_checks_the_certificate(connect, helpdesk, dovecot, implicit_tls):
    with SmtpServer(dovecot.certificate, implicit_tls) as smtp:
        suffix, port = ("s", dovecot.tls_port) if implicit_tls else ("", dovecot.port)
        urls = {
            "imap_url": helpdesk.build_url(f"imap{suffix}", port),
            "smtp_url": helpdesk.build_url(f"smtp{suffix}", smtp.port),
        }
        if implicit_tls:
            connect(**urls)
            assert "certificate is invalid" in run_doctor()[1]
        harness = connect(ca_file=str(dovecot.ca_file), **urls)
        harness.receive_webhook(helpdesk, helpdesk.open_thread(WHERE))
        assert len(smtp.accepted) == 1


@with_mailbox
def test_doctor_names_the_cause(connect, helpdesk, dovecot):
    connect()
    assert run_doctor() == ("ok", f"{helpdesk.address}, folders INBOX, Sent Items, Drafts; auto mode")
    for settings, expected in (
        ({"imap_url": helpdesk.build_url("imap", dovecot.port, "wrong")}, "IMAP credentials were refused"),
        ({"smtp_url": helpdesk.build_url("smtp", helpdesk.smtp.port, "wrong")}, "SMTP 535"),
        ({"ca_file": str(dovecot.ca_file)}, "offers no STARTTLS"),
        ({"sent_folder": "Outbox"}, "no folder 'Outbox'; set sent_folder"),
    ):
        connect(**settings)
        verdict, detail = run_doctor()
        assert verdict == "FAIL" and expected in detail


@with_mailbox
def test_oauth_token_is_renewed_after_a_refusal(connect, helpdesk, dovecot):
    forms = []

    def grant_token(request):
        forms.append(dict(parse_qsl(request.body.decode())))
        return Response({"access_token": PASSWORD if forms[1:] else "revoked", "refresh_token": "rotated"})

    with HttpServer(grant_token) as token_server:
        harness = connect(
            oauth={"token_url": token_server.url, "client_id": "shop", "refresh_token": "initial"},
            imap_url=helpdesk.build_url("imap", dovecot.port, ""),
            smtp_url=helpdesk.build_url("smtp", helpdesk.smtp.port, ""),
        )
        thread = harness.receive_webhook(helpdesk, helpdesk.open_thread(WHERE))
        assert "credentials were refused" in harness.http.get("/").text
        assert len(harness.receive_webhook(helpdesk, thread).replies) == 1
    assert [form["refresh_token"] for form in forms] == ["initial", "rotated"]


@pytest.mark.parametrize(
    "url", ["https://u:hunter2@host", "imaps://u:hunter2/x@host", "imaps://:hunter2@host"]
)
def test_bad_url_is_reported_without_its_password(configure, url):
    values = {"ADDRESS": "a@shop.test", "IMAP_URL": url, "SMTP_URL": "smtp://127.0.0.1"}
    with pytest.raises(ConfigError, match="imap_url") as raised:
        configure(**{f"DESKHAND_HELPDESKS__EMAIL__{name}": value for name, value in values.items()})
    assert "hunter2" not in str(raised.value)
