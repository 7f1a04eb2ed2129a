"""The real client of a mail that came through a proxy or filter of our own. Postfix names only that."""

import dataclasses
import re
from collections.abc import Sequence
from contextlib import suppress

from mailflock.reading.envelope import Envelope, plain_ip
from mailflock.reading.identity import body_start
from mailflock.reading.limits import MAX_HEAD_BYTES
from mailflock.settings.values import Network, is_in

_RECEIVED = re.compile(rb"^received:(.*+(?>\n[ \t].*+)*+)", re.IGNORECASE | re.MULTILINE)
# The name before the brackets is the client's own claim.
_CLIENT = re.compile(rb"\s*+from\s++\S++\s++\([^\s()\[]*+ ?\[(?:IPv6:)?([0-9A-Fa-f.:]++)\]")
_LOGIN = re.compile(rb"\n\s++\(Authenticated sender: ([^()\s]{1,320}+)\)\s++by ")


def before_relays(envelope: Envelope, content: bytearray, relays: Sequence[Network]) -> Envelope:
    """Returns the envelope with the client that our relays' Received headers name. Others may be forged."""
    if not is_in(envelope.client_address, relays):
        return envelope
    head = bytes(content[:MAX_HEAD_BYTES])
    for header in _RECEIVED.findall(head, 0, body_start(head)):
        with suppress(ValueError):
            address = str(plain_ip(found[1].decode())) if (found := _CLIENT.match(header)) else ""
            if is_in(address, relays):
                continue
            if address:
                user = login[1].decode(errors="replace") if (login := _LOGIN.search(header)) else None
                return dataclasses.replace(envelope, client_address=address, user=user)
        break
    return envelope
