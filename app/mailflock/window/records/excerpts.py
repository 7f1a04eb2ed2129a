"""The little text that is kept: the start of a few members of each batch of several mails."""

import msgspec

from mailflock.window.records.records import Records

# Enough to tell a template's fixed text from its slots.
EXCERPTS_PER_BATCH = 6
MAX_EXCERPT_CHARS = 1500
# Of an excerpt, and of a batch.
MAX_LINK_DOMAINS = 12


class Excerpt(msgspec.Struct, frozen=True):
    subject: str
    text: str
    link_domains: tuple[str, ...]


EXCERPTS = Records("excerpt", Excerpt)
"""By mail id. One leaves the window with its mail."""
