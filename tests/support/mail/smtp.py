"""An aiosmtpd server that keeps what it accepts, and can fail at the end of DATA."""

import ssl
from base64 import b64decode
from email import message_from_bytes, policy

from aiosmtpd.controller import Controller
from aiosmtpd.smtp import AuthResult

from tests.support.mail.dovecot import PASSWORD
from tests.support.servers import find_free_port


class SmtpServer:
    """`faults` are used up in turn: None, "answer_lost", "request_lost" or an SMTP code."""

    def __init__(self, certificate=None, implicit_tls=False):
        self.port, self.accepted, self.faults = find_free_port(), [], []
        self.after_accept = lambda: None
        self._options = {"auth_require_tls": False}
        if certificate:
            context = ssl.create_default_context(ssl.Purpose.CLIENT_AUTH)
            certificate.configure_cert(context)
            self._options |= (
                {"ssl_context": context}
                if implicit_tls
                else {"tls_context": context, "require_starttls": True}
            )

    def __enter__(self):
        self._controller = Controller(
            self,
            "127.0.0.1",
            self.port,
            server_hostname="localhost",
            ready_timeout=60,
            authenticator=_check_credentials,
            **self._options,
        )
        self._controller.start()
        return self

    def __exit__(self, *_):
        self._controller.stop()

    async def auth_XOAUTH2(self, server, arguments):
        return AuthResult(
            success=f"auth=Bearer {PASSWORD}\1".encode() in b64decode(arguments[1]), handled=False
        )

    async def handle_DATA(self, server, session, envelope):
        if not session.authenticated:
            return "530 Authentication required"
        fault = self.faults.pop(0) if self.faults else None
        if isinstance(fault, int):
            return f"{fault} Injected fault"
        if fault != "request_lost":
            self.accepted.append(
                (envelope.rcpt_tos, message_from_bytes(envelope.content, policy=policy.default))
            )
            self.after_accept()
        if fault:
            server.transport.abort()
        return "250 OK"


def _check_credentials(server, session, envelope, mechanism, credentials):
    return AuthResult(success=credentials.password == PASSWORD.encode(), handled=False)
