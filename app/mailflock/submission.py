"""A mail as a front end hands it in, and how it becomes the record that the window keeps."""

import os
import time
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field
from datetime import datetime

from xxhash import xxh3_64_intdigest

from mailflock.errors import InputError
from mailflock.mail.content import own_content
from mailflock.mail.limits import MAX_ADDRESSES, too_large
from mailflock.mail.message import Envelope, Mail
from mailflock.mail.parse import parse_mail
from mailflock.similarity.fingerprint import Fingerprint, fingerprints_of
from mailflock.window.excerpts import MAX_EXCERPT_CHARS
from mailflock.window.member import ID_BYTES, Member, bare, digest

# Fingerprinting this many mails together costs about half as much for each as one at a time.
_GROUP_MAILS = 64
_GROUP_BYTES = 4 * 1024 * 1024


@dataclass(frozen=True, slots=True)
class Submission:
    raw: bytes
    envelope: Envelope = field(default_factory=Envelope)
    received_at: datetime | None = None
    idempotency_key: str | None = None
    key_is_digest: bool = False
    """The key was made from the mail itself, so a retry with other trace headers is still the same mail."""
    earlier_stream: str | None = None
    """Another stream that may have taken this mail before, in which case it stays there."""


@dataclass(frozen=True, slots=True)
class Reading:
    submission: Submission
    head: Mail
    fingerprint: Fingerprint
    opening: str
    """The start of its own text, for an excerpt."""
    links: list[str]


def read_in_groups(
    items: Iterable[Submission | InputError], max_bytes: int
) -> Iterator[Reading | InputError]:
    """Parses and fingerprints mails in order, reading a little ahead. A bad one gives an error."""
    for group in in_groups(items):
        yield from read_group(group, max_bytes)


def in_groups(items: Iterable[Submission | InputError]) -> Iterator[list[Submission | InputError]]:
    group: list[Submission | InputError] = []
    size = 0
    for item in items:
        group.append(item)
        size += len(item.raw) if isinstance(item, Submission) else 0
        if len(group) == _GROUP_MAILS or size > _GROUP_BYTES:
            yield group
            group, size = [], 0
    if group:
        yield group


def read_group(group: list[Submission | InputError], max_bytes: int) -> list[Reading | InputError]:
    try:
        parsed = [_parsed(item, max_bytes) for item in group]
        readings = _readings([each for each in parsed if isinstance(each, tuple)])
        return [next(readings) if isinstance(each, tuple) else each for each in parsed]
    except Exception as error:
        # Mail is hostile and the parsers are many. A fault in one must cost only the mail that hit it.
        if len(group) > 1:
            return [read_group([item], max_bytes)[0] for item in group]
        return [InputError(f"the mail could not be read: {error!r}")]


def _readings(parsed: list[tuple[Submission, Mail]]) -> Iterator[Reading]:
    mails = [mail for _, mail in parsed]
    contents = list(map(own_content, mails))
    for (submission, mail), content, fingerprint in zip(
        parsed, contents, fingerprints_of(mails, contents), strict=True
    ):
        text = content.text if mail.html else "\n".join(content.lines)
        yield Reading(submission, mail.head(), fingerprint, text[:MAX_EXCERPT_CHARS], content.links)


def _parsed(item: Submission | InputError, max_bytes: int) -> tuple[Submission, Mail] | InputError:
    if isinstance(item, InputError):
        return item
    if len(item.raw) > max_bytes:
        return too_large(max_bytes)
    try:
        return item, parse_mail(item.raw)
    except InputError as error:
        return error


def member_of(reading: Reading) -> Member:
    """The mail's record, with a new id and as yet no batch."""
    submission, mail, envelope = reading.submission, reading.head, reading.submission.envelope
    arrival = time.time_ns() // 1000
    now = arrival / 1e6
    recipients = dict.fromkeys(bare(each).lower() for each in envelope.recipients[:MAX_ADDRESSES])
    checks_content = submission.idempotency_key and not submission.key_is_digest
    return Member(
        id=os.urandom(ID_BYTES),
        arrival=arrival,
        # A time in the future would keep its batch at the top of the lists.
        time=min(max(0.0, submission.received_at.timestamp()), now) if submission.received_at else now,
        fingerprint=reading.fingerprint,
        sender=mail.sender,
        message_id=bare(mail.header("message-id")),
        mail_from=bare(envelope.mail_from).lower(),
        recipients=tuple(recipients) or mail.addressees,
        client_address=bare(envelope.client_address),
        queue_id=bare(envelope.queue_id),
        server=bare(envelope.server),
        user=bare(envelope.user).lower(),
        retry_key=digest(submission.idempotency_key, 16) if submission.idempotency_key else b"",
        retry_content=xxh3_64_intdigest(submission.raw) if checks_content else 0,
    )
