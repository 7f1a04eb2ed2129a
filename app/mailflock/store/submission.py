"""A mail as a front end hands it in, and the record that the window is to keep of it."""

import os
import re
from datetime import datetime
from typing import Literal, NamedTuple

from msgspec.structs import replace
from xxhash import xxh3_64_intdigest

from mailflock.engine.client import Client
from mailflock.engine.exemptions import exemption_of, has_trap
from mailflock.engine.ids import ID_BYTES
from mailflock.engine.member import (
    AUTHENTICATED,
    ENVELOPE,
    UNPROVEN,
    Member,
    Standing,
    address_key,
    addressee_keys,
    bare,
    message_id_in,
)
from mailflock.reading.authentication import is_vouched_for
from mailflock.reading.digests import concealed, digest
from mailflock.reading.envelope import Envelope
from mailflock.reading.fingerprint import MAX_SUBJECT_CHARS
from mailflock.reading.links import registered_domain
from mailflock.reading.reading import Reading, Sketch
from mailflock.settings import Settings
from mailflock.settings.values import is_in
from mailflock.store.stream import Stream

_MAX_NAME_CHARS, _MAX_SEARCHED_CHARS = 100, 1000
# The first two of these are a /16 of IPv4, or a /32 of IPv6.
_NETWORK = re.compile(r"(?!ffff:\d++\.)\b[0-9a-f]++")


class Submission(NamedTuple):
    raw: bytes
    envelope: Envelope = Envelope()
    received_at: datetime | Literal["headers"] | None = None
    """When the mail server took it, or that its own headers are to say."""
    idempotency_key: str | None = None
    key_is_digest: bool = False
    """The key was made from the mail itself, so a retry with other trace headers is still the same mail."""
    earlier_stream: Stream | None = None
    """Another stream that may have taken this mail before, in which case it stays there."""
    client: Client | None = None
    """It is given if the client does not simply do as it is told."""


def member_of(
    submission: Submission, reading: Reading, sketch: Sketch, settings: Settings, now: float
) -> Member:
    """Returns the mail's record, with a new id and as yet no batch."""
    raw, envelope, received_at, key, key_is_digest = submission[:5]
    head, traps = reading.head, settings.trap_addresses
    time = reading.time if received_at == "headers" else received_at.timestamp() if received_at else None
    recipients = tuple(dict.fromkeys(map(str.lower, map(bare, envelope.recipients))))
    others = sorted(set(head.addressees).difference(recipients)) if recipients else []
    names = envelope.mail_from, envelope.user, envelope.client_address, envelope.queue_id, envelope.server
    mail_from, user, client_address, queue_id, server = map(bare, names) if any(names) else [""] * 5
    domain = head.sender.rpartition("@")[2]
    trusted, passed = settings.trusted_authserv_ids, envelope.authenticated_domain
    is_authenticated = bool(trusted or passed) and is_vouched_for(reading.raw_head, domain, trusted, passed)
    member = Member(
        id=os.urandom(ID_BYTES),
        arrival=int(now * 1e6),
        # A time in the future would keep its batch at the top of the lists.
        time=now if time is None else min(max(0.0, time), now),
        fingerprint=sketch.fingerprint,
        sender=head.sender,
        message_id=message_id_in(head.message_id),
        mail_from=mail_from.lower(),
        recipients=recipients or head.addressees,
        client_address=client_address,
        queue_id=queue_id,
        server=server,
        user=user.lower(),
        retry_key=digest(key, 16) if key else b"",
        retry_content=xxh3_64_intdigest(raw) if key and not key_is_digest else 0,
        exemption=exemption_of(envelope, reading, is_authenticated, settings),
        packed_blocks=sketch.own_blocks,
        is_flagged=bool(envelope.spam),
        is_trapped=bool(traps) and has_trap(recipients, traps),
        body_digest=reading.body_digest,
        files=reading.files,
        sender_name=head.sender_name[:_MAX_NAME_CHARS],
        rest_of_subject=head.subject[MAX_SUBJECT_CHARS:_MAX_SEARCHED_CHARS],
        marks=reading.marks._replace(domain=concealed(reading.marks.domain)),
        other_link_domains=reading.other_link_domains,
        other_addressees=addressee_keys(others) if others else b"",
        is_from_a_service=reading.marks.links_to_own_domain
        or mail_from.lower() not in ("", head.sender)
        or "reply" in head.sender.partition("@")[0],
        is_outbound=bool(user) or (bool(client_address) and is_in(client_address, settings.alert_networks)),
        subject_hints=head.subject_hints,
    )
    if head.sender and (trusted or is_authenticated or mail_from):
        member = replace(member, standing=_standing(member, reading.marks.domain, is_authenticated))
    if not settings.keep_text:
        return member.without_text()
    return member if settings.keep_excerpts else member.without_body_text()


def _standing(member: Member, domain: str, is_authenticated: bool) -> Standing:
    """Returns who sent a mail, as far as the mail itself shows."""
    if is_authenticated:
        return Standing(address_key(member.sender) + bytes(4), AUTHENTICATED)
    returns_to = registered_domain(member.mail_from.rpartition("@")[2])
    # Anyone can write an envelope too, but not send from another's network.
    network = _NETWORK.findall(member.client_address.lower())[:2]
    route = digest(" ".join([returns_to, *network]), 4) if network else b""
    return Standing(
        route and address_key(member.sender) + route, ENVELOPE if returns_to == domain else UNPROVEN
    )
