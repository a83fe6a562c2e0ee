"""Builds the mail for a reply, a draft or a note."""

from email.header import Header
from email.mime.text import MIMEText
from email.policy import compat32
from email.utils import formataddr, formatdate

from agent.email import strip_subject_prefixes
from agent.threads import Thread
from config.email import EmailSettings
from connectors.helpdesks.email.identifiers import DRAFT_HEADER, KEY_HEADER, build_message_id
from connectors.helpdesks.protocol import MailPost

# Unlike the default policy, compat32 does not decode a value that is assigned to a header.
_WIRE_FORMAT = compat32.clone(linesep="\r\n")


def _encode_subject(subject: str) -> str:
    """Encode a subject that resembles an encoded word too, so that it is displayed as it was written."""
    text = "".join(filter(str.isprintable, f"Re: {strip_subject_prefixes(subject)}")).strip()
    is_plain = text.isascii() and "=?" not in text and len(text) < 900
    return Header(text, "us-ascii" if is_plain else "utf-8", header_name="Subject").encode()


def compose_mail(settings: EmailSettings, thread: Thread, post: MailPost, recipient: str) -> bytes:
    mail = MIMEText("\r\n".join(post.text.splitlines()), "plain", "utf-8")
    mail["From"] = formataddr(
        ("Deskhand" if post.kind == "note" else settings.display_name, settings.address)
    )
    mail["To"] = recipient
    mail["Subject"] = _encode_subject(thread.native["subject"])
    mail["Date"] = formatdate(usegmt=True)
    mail["Message-ID"] = build_message_id(post.kind, post.key, settings.address)
    if references := thread.native["references"]:
        mail["In-Reply-To"] = references[-1]
        mail["References"] = " ".join(references)
    if post.kind == "draft":  # once a person sends it, it is theirs
        mail[DRAFT_HEADER] = thread.id
    else:
        mail[KEY_HEADER] = post.key
        if not post.is_from_staff:
            mail["Auto-Submitted"] = "auto-replied" if post.kind == "reply" else "auto-generated"
            mail["X-Auto-Response-Suppress"] = "OOF, AutoReply"
    return mail.as_bytes(policy=_WIRE_FORMAT)
