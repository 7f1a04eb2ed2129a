"""Holds a parsed mail, and reads from its headers who wrote what to whom, and when."""

import re
from collections.abc import Mapping
from dataclasses import dataclass
from email.utils import mktime_tz, parsedate_tz
from typing import NamedTuple

from mailflock.reading.text.charsets import decoded_header

# How files of these two kinds start.
OLE, ZIP = b"\xd0\xcf\x11\xe0\xa1\xb1\x1a\xe1", b"PK\x03\x04"
# The look-behind lets a match start only where a word does, which keeps the search linear.
ADDRESS = re.compile(r"""(?<![^\s<>(),;:"\[\]])[^\s<>(),;:"\[\]@]{1,200}@[\w-][\w.-]{0,252}""")
_IN_BRACKETS = re.compile(r"<([^<>]*)>[^<>]*$")
# A quoted string, or a comment with comments of its own.
_QUOTED_OR_COMMENT = re.compile(r"""("(?>[^"\\]|\\.)*+")|\((?>[^()\\]|\\.|\([^()]*+\))*+\)""")


def without_comments(value: str) -> str:
    return _QUOTED_OR_COMMENT.sub(lambda found: found[1] or " ", value)


def address_in(author: str) -> str:
    """Returns the address in a From header in lower case, or an empty string if there is none."""
    value = without_comments(author) if "(" in author else author
    # A display name may itself look like an address; the real one is in the last brackets.
    bracketed = _IN_BRACKETS.search(value)
    found = ADDRESS.search(bracketed[1] if bracketed else value)
    return found[0].lower() if found else ""


@dataclass(frozen=True, slots=True)
class Attachment:
    """Holds a part that is not body text: a file, an inline picture or an enclosed mail."""

    content_type: str
    filename: str
    content: bytes
    charset: str = ""


class Head(NamedTuple):
    """Says who wrote what to whom. Its subject is masked."""

    subject: str
    sender: str
    message_id: str
    addressees: tuple[str, ...]
    in_reply_to: str
    sender_name: str = ""
    subject_hints: tuple[str, ...] = ()


@dataclass(frozen=True, slots=True)
class Mail:
    headers: Mapping[str, str]
    """This has each header's first value, decoded and cut, by lower-case name and in their order."""
    subject: str
    masked_subject: str
    """Only this form of the subject may be kept or shown."""
    subject_hints: tuple[str, ...]
    sender: str
    addressees: tuple[str, ...]
    """These are the distinct addresses in To and Cc, in lower case."""
    plain: tuple[str, ...]
    html: tuple[str, ...]
    attachments: tuple[Attachment, ...]
    structure: tuple[str, ...]
    """Each MIME part has its depth, type, charset and encoding here, then a line for each of its headers."""
    rest: tuple[str, ...] = ()
    """This is the text and markup past the limit, which is only searched for links."""

    def head(self) -> Head:
        author = self.headers.get("from", "")
        name = author.rpartition("<")[0] or author.partition("(")[2].rpartition(")")[0]
        name = " ".join(decoded_header(name).split()).strip('"')
        message_id, parent = self.headers.get("message-id", ""), self.headers.get("in-reply-to", "")
        subject, hints = self.masked_subject, self.subject_hints
        return Head(subject, self.sender, message_id, self.addressees, parent, name, hints)

    @property
    def time(self) -> float | None:
        """Returns when the last server took the mail, or else its Date, which spam often forges."""
        for stamp in (self.headers.get("received", "").rpartition(";")[2], self.headers.get("date", "")):
            parts = parsedate_tz(stamp)
            if parts and 1970 < parts[0] < 3000 and max(map(abs, (*parts[2:6], parts[9] or 0))) < 100_000:
                return float(mktime_tz((*parts[:9], parts[9] or 0)))
        return None
