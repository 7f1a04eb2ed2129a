"""Finds which mail a bounce returns."""

import re
from typing import NamedTuple

from mailflock.reading.mail import Mail
from mailflock.reading.text.charsets import decoded_header

_MAIL_TYPES = ("message/rfc822", "message/global", "text/rfc822-headers", "message/global-headers")
_MOST_CHARS = 32 * 1024
_HEADER = re.compile(
    r"^[ \t>]{0,4}+(message-id|subject|from):[ \t]*+(.*+(?>\r?\n[ \t].*+)?)", re.IGNORECASE | re.MULTILINE
)


class Returned(NamedTuple):
    message_id: str
    about: str
    """This is the returned mail's subject, and its sender's name."""


def returned_in(mail: Mail) -> Returned | None:
    """Returns what a bounce says of the mail that failed, whether that is attached or stands in its text."""
    is_report = "multipart/report" in mail.headers.get("content-type", "").lower()
    if not is_report and not mail.sender.startswith(("mailer-daemon", "postmaster")) and mail.sender:
        return None
    attached = (each.content[:_MOST_CHARS] for each in mail.attachments if each.content_type in _MAIL_TYPES)
    for text in (*(each.decode(errors="replace") for each in attached), *mail.plain):
        found = {name.lower(): value for name, value in reversed(_HEADER.findall(text, 0, _MOST_CHARS))}
        if "subject" in found or "message-id" in found:
            about = f"{found.get('subject', '')} {found.get('from', '').rpartition('<')[0]}"
            return Returned(found.get("message-id", "").strip(), decoded_header(about[:1000]))
    return None
