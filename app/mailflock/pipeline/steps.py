"""The steps that carry values from one stage of a mail's way to the next. None changes what it is given."""

import os
import time
from collections.abc import Sequence

from msgspec.structs import replace
from xxhash import xxh3_64_intdigest

from mailflock.engine.matching import Match, has_own_content
from mailflock.engine.model import Model
from mailflock.pipeline.assignment import Assignment
from mailflock.policy.exemptions import exemption_of
from mailflock.policy.facts import Facts
from mailflock.policy.traps import has_trap
from mailflock.reading.fingerprint import MAX_SUBJECT_CHARS
from mailflock.reading.identity import body_digest
from mailflock.reading.limits import MAX_ADDRESSES
from mailflock.reading.reading import Reading
from mailflock.reading.shapes import domain_of
from mailflock.settings import Settings
from mailflock.store.items import ID_BYTES
from mailflock.window.arriving.entering import Placement, placed
from mailflock.window.ids import public_id
from mailflock.window.member import Member, Ruling, bare, digest, message_id_in
from mailflock.window.records.alerting.accounts import verdict_on
from mailflock.window.records.alerting.alerts import RaisedAlert
from mailflock.window.records.excerpts import MAX_LINK_DOMAINS
from mailflock.window.stream import Neighbourhood, Stream

_MAX_NAME_CHARS, _MAX_SEARCHED_CHARS = 100, 1000


def member_of(reading: Reading, settings: Settings) -> Member:
    """The mail's record, with a new id and as yet no batch."""
    submission, mail, envelope = reading.submission, reading.head, reading.submission.envelope
    arrival = time.time_ns() // 1000
    now = arrival / 1e6
    recipients = dict.fromkeys(bare(each).lower() for each in envelope.recipients[:MAX_ADDRESSES])
    checks_content = submission.idempotency_key and not submission.key_is_digest
    member = Member(
        id=os.urandom(ID_BYTES),
        arrival=arrival,
        # A time in the future would keep its batch at the top of the lists.
        time=min(max(0.0, submission.received_at.timestamp()), now) if submission.received_at else now,
        fingerprint=reading.fingerprint,
        sender=mail.sender,
        message_id=message_id_in(mail.message_id),
        mail_from=bare(envelope.mail_from).lower(),
        recipients=tuple(recipients) or mail.addressees,
        client_address=bare(envelope.client_address),
        queue_id=bare(envelope.queue_id),
        server=bare(envelope.server),
        user=bare(envelope.user).lower(),
        retry_key=digest(submission.idempotency_key, 16) if submission.idempotency_key else b"",
        retry_content=xxh3_64_intdigest(submission.raw) if checks_content else 0,
        exemption=exemption_of(envelope, mail.sender, submission.raw, settings),
        packed_blocks=reading.own_blocks,
        is_flagged=bool(envelope.spam),
        is_trapped=has_trap(recipients, settings.trap_addresses),
        body_digest=body_digest(submission.raw),
        link_domains=_domains_of(reading.links) if settings.keep_excerpts else (),
        files=reading.files,
        sender_name=mail.sender_name[:_MAX_NAME_CHARS],
        rest_of_subject=mail.subject[MAX_SUBJECT_CHARS:_MAX_SEARCHED_CHARS],
    )
    return member if settings.keep_text else member.without_text()


def _domains_of(links: list[str]) -> tuple[str, ...]:
    return tuple(dict.fromkeys(filter(None, map(domain_of, dict.fromkeys(links)))))[:MAX_LINK_DOMAINS]


def place(member: Member, near: Neighbourhood, match: Match | None, margin: float = 0) -> Placement:
    """A mail joins its best match if that scores above 0, and else opens a batch."""
    joined = match.loaded if match and match.score > 0 else None
    if match and joined:
        member = replace(member, is_weak=match.score < margin, likest=match.likest)
    return placed(member, near, joined, round(match.score, 4) if match else None)


def facts_of(
    reading: Reading, placement: Placement, match: Match | None, model: Model, stream: Stream
) -> Facts:
    member = placement.member

    def is_own() -> bool:
        return bool(match and not member.opened_batch and has_own_content(member.fingerprint, match, model))

    return Facts(
        stream=stream.name,
        now=time.time(),
        member=member,
        batch=placement.batch,
        verdict=placement.target.verdict,
        pinned_score=match and match.pinned_score,
        has_own_content=is_own,
        account_verdict=verdict_on(stream.window, member.user) if member.user else None,
        filter_action=reading.submission.filter_action,
    )


def assignment_of(facts: Facts, ruling: Ruling, alerts: Sequence[RaisedAlert]) -> Assignment:
    member, batch = facts.member, facts.batch
    return Assignment(
        mail_id=public_id(facts.stream, member.id),
        batch_id=public_id(facts.stream, batch.id),
        batch_size=batch.size,
        batch_rate=round(batch.rate(facts.now), 3),
        batch_senders=batch.senders,
        new_batch=member.opened_batch,
        score=member.score,
        action=ruling.action,
        reason=ruling.reason,
        alert_id=public_id(facts.stream, alerts[0].key) if alerts else None,
    )
