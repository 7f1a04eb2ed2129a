"""What a spam filter that came before us found, by the header that it adds to spam."""

import re
from functools import cache

from mailflock.reading.identity import body_start


def has_spam_header(raw: bytes, header: str | None) -> bool | None:
    """Says whether a mail has the spam header. The mail server must remove any that a sender forged."""
    return bool(_pattern(header).search(raw, 0, body_start(raw))) if header else None


@cache
def _pattern(header: str) -> re.Pattern[bytes]:
    name, _, value = (re.escape(each.strip().encode()) for each in header.partition(":"))
    return re.compile(rb"^%b:[ \t]*+%b" % (name, value), re.IGNORECASE | re.MULTILINE)
