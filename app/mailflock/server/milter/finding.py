"""What a spam filter that came before us found, by the header that it adds to spam."""

import re
from functools import cache

from mailflock.reading.identity import body_start


def finding_in(raw: bytes, header: str | None) -> bool | None:
    """The mail server has to remove that header from incoming mail, as nothing here can tell a forged one."""
    return bool(_pattern(header).search(raw, 0, body_start(raw))) if header else None


@cache
def _pattern(header: str) -> re.Pattern[bytes]:
    name, _, value = (re.escape(each.strip().encode()) for each in header.partition(":"))
    return re.compile(rb"^%b:[ \t]*+%b" % (name, value), re.IGNORECASE | re.MULTILINE)
