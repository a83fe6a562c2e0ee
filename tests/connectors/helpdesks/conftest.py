from contextlib import ExitStack

import pytest

from tests.support.harness import open_harness
from tests.support.helpdesks import HELPDESKS
from tests.support.mail.dovecot import Dovecot
from tests.support.mail.mailbox import Mailbox
from tests.support.mail.smtp import SmtpServer


def for_helpdesks(*names):
    """Runs a test against these helpdesks, or all with an HTTP API. Between them they cover both databases."""
    databases = {"zendesk": "sqlite", "chatwoot": "postgres", "channeltalk": "sqlite", "email": "sqlite"}
    pairs = [(name, databases[name]) for name in names or HELPDESKS]
    return pytest.mark.parametrize(("helpdesk", "database"), pairs, indirect=True)


def for_all_channels():
    return for_helpdesks(*HELPDESKS, "email")


@pytest.fixture(scope="session")
def dovecot():
    with Dovecot() as server:
        yield server


@pytest.fixture
def start(sample_database, configure):
    """`start(**variables)` gives a Deskhand whose tasks the test runs itself."""

    def make(**variables):
        configure(**variables)
        return running.enter_context(open_harness())

    with ExitStack() as running:
        yield make


@pytest.fixture
def helpdesk(request):
    if request.param == "email":
        with SmtpServer() as smtp, Mailbox(request.getfixturevalue("dovecot"), smtp) as mailbox:
            yield mailbox
    else:
        with HELPDESKS[request.param]() as server:
            yield server


@pytest.fixture
def connect(start, helpdesk):
    """`connect(setting=value)` gives a Deskhand that is connected to `helpdesk`, in auto mode unless told."""

    def make(env=None, **settings):
        return start(**helpdesk.env(**{"mode": "auto", "settle_s": 0.001} | settings), **env or {})

    return make
