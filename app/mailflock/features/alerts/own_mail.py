"""Knowing mailflock's own mail when it passes the milter, so that nothing holds it back.

No header says so, as anyone could copy it. The store has a digest of each mail that was really sent.
"""

import hashlib

from mailflock.reading.identity import body_start, raw_headers
from mailflock.reading.limits import MAX_HEAD_BYTES
from mailflock.store.stream import Stream
from mailflock.store.tables import Table

ID_START = "<mailflock."
"""It starts the Message-ID, which only saves other mail the look-up."""
# A mail server adds or rewrites these.
_NOT_OURS = (b"received", b"authentication-results", b"from")

OWN_MAIL = Table("own-mail", float, dated=float, kept=lambda _: 86400, is_exported=False)
"""By its digest, when a mail was sent."""


def note_own_mail(site: Stream, raw: bytes) -> None:
    site.transact(lambda tx: OWN_MAIL.put(tx, digest_of(raw), tx.now))


def digest_of(raw: bytes) -> bytes:
    """Returns a digest of all that a reader is shown, which other line ends do not change."""
    body, digest = body_start(raw), hashlib.sha256()
    for name, value in raw_headers(raw[: min(body, MAX_HEAD_BYTES)]):
        if name.lower() not in _NOT_OURS:
            digest.update(b"%b:%b\n" % (name.lower(), b" ".join(value.split())))
    digest.update(b"\n" + raw[body:].replace(b"\r\n", b"\n"))
    return digest.digest()[:16]
