"""A parsed mail."""

import re
from collections.abc import Mapping
from dataclasses import dataclass
from email.utils import mktime_tz, parsedate_tz
from functools import cached_property
from typing import NamedTuple

from mailflock.reading.charsets import decoded_header
from mailflock.reading.limits import MAX_ADDRESSES, MAX_HEADER_CHARS

# The look-behind lets a match start only where a word does, which keeps the search linear.
ADDRESS = re.compile(r"""(?<![^\s<>(),;:"\[\]])[^\s<>(),;:"\[\]@]{1,200}@[\w-][\w.-]{0,252}""")
_IN_BRACKETS = re.compile(r"<([^<>]*)>[^<>]*$")
# A quoted string, or a comment with comments of its own.
_QUOTED_OR_COMMENT = re.compile(r"""("(?>[^"\\]|\\.)*+")|\((?>[^()\\]|\\.|\([^()]*+\))*+\)""")


def without_comments(value: str) -> str:
    return _QUOTED_OR_COMMENT.sub(lambda found: found[1] or " ", value) if "(" in value else value


@dataclass(frozen=True, slots=True)
class Attachment:
    """A part that is not body text: a file, an inline picture or an enclosed mail."""

    content_type: str
    filename: str
    content: bytes
    charset: str = ""


class Head(NamedTuple):
    """Who wrote what to whom, and when: all that is needed of a mail once it is fingerprinted."""

    subject: str
    sender: str
    message_id: str
    addressees: tuple[str, ...]
    time: float | None
    in_reply_to: str
    sender_name: str = ""


@dataclass(frozen=True)
class Mail:
    headers: Mapping[str, list[str]]
    """Decoded values by lower-case name, in order of first appearance."""
    plain: tuple[str, ...]
    html: tuple[str, ...]
    attachments: tuple[Attachment, ...]
    structure: tuple[str, ...]
    """For each MIME part, depth first: its depth, type, charset and transfer encoding."""

    def header(self, name: str) -> str:
        values = self.headers.get(name)
        return values[0][:MAX_HEADER_CHARS].strip() if values else ""

    def head(self) -> Head:
        message_id, parent = self.header("message-id"), self.header("in-reply-to")
        return Head(
            self.subject, self.sender, message_id, self.addressees, self.time, parent, self.sender_name
        )

    @cached_property
    def subject(self) -> str:
        return " ".join(decoded_header(self.header("subject")).split())

    @cached_property
    def sender(self) -> str:
        """The address in From, in lower case; empty if there is none."""
        value = without_comments(self.header("from"))
        # A display name may itself look like an address; the real one is in the last brackets.
        bracketed = _IN_BRACKETS.search(value)
        found = ADDRESS.search(bracketed[1] if bracketed else value)
        return found[0].lower() if found else ""

    @property
    def sender_name(self) -> str:
        value = self.header("from")
        name = value.rpartition("<")[0] or value.partition("(")[2].rpartition(")")[0]
        return " ".join(decoded_header(name).split()).strip('"')

    @property
    def addressees(self) -> tuple[str, ...]:
        """The distinct addresses in To and Cc, in lower case."""
        lines = " ".join([*self.headers.get("to", ()), *self.headers.get("cc", ())])
        return tuple(dict.fromkeys(ADDRESS.findall(lines[: MAX_ADDRESSES * 100].lower())))[:MAX_ADDRESSES]

    @property
    def time(self) -> float | None:
        """When the last server took the mail, or else its Date, which spam often forges."""
        for stamp in (self.header("received").rpartition(";")[2], self.header("date")):
            parts = parsedate_tz(stamp)
            if parts and 1970 < parts[0] < 3000 and max(map(abs, (*parts[2:6], parts[9] or 0))) < 100_000:
                return float(mktime_tz((*parts[:9], parts[9] or 0)))
        return None
