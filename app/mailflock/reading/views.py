"""What `kernel/fingerprint.c` needs to know in order to make the views of a mail's fingerprint."""

import re
from array import array

from xxhash import xxh3_64_intdigest

from mailflock.reading.layout import BANDS, FINGERPRINT_BYTES, SPANS, Band

# Only headers that a mail's author writes are evidence. Servers and mail stores add and invent
# others at will, so no list of those could be complete.
AUTHOR_HEADERS = frozenset(
    {
        *("from", "to", "cc", "reply-to", "subject", "date", "message-id", "in-reply-to", "references"),
        *("mime-version", "content-type", "content-transfer-encoding", "content-disposition"),
        *("content-language", "content-class", "accept-language", "x-accept-language", "organization"),
        *("x-mailer", "user-agent", "x-mimeole", "x-priority", "x-msmail-priority", "importance"),
        *("thread-index", "thread-topic", "auto-submitted", "feedback-id", "list-unsubscribe-post"),
    }
)
BOUNDARY = re.compile(r"""boundary\s*=\s*"?([^";]*)""", re.IGNORECASE)
PATCH_SUBJECT = re.compile(r"\[[^\]]{0,40}\b(?:PATCH|PULL)")


def _packed(band: Band) -> bytes:
    places = [at for name in band.views.split() for at in range(FINGERPRINT_BYTES)[SPANS[name]]]
    places = places[band.part :: band.parts]
    salt = xxh3_64_intdigest(f"{band.views} {band.width} {band.part} {band.parts}".encode())
    return array("Q", [salt, band.width, len(places), *places]).tobytes()


PACKED_BANDS = b"".join(map(_packed, BANDS))
