"""The steps that carry values from one stage of a mail's way to the next. None changes what it is given."""

import os
import time

from xxhash import xxh3_64_intdigest

from mailflock.fingerprint.shapes import link_tokens
from mailflock.mail.limits import MAX_ADDRESSES
from mailflock.model.matching import Match, has_own_content
from mailflock.model.model import Model
from mailflock.pipeline.assignment import Assignment
from mailflock.pipeline.reading import Reading
from mailflock.policy import alerts
from mailflock.policy.exemptions import exemption_of
from mailflock.policy.facts import Facts
from mailflock.settings import Settings
from mailflock.store.items import ID_BYTES
from mailflock.window.arriving.entering import Consequences, Placement, placed
from mailflock.window.ids import public_id
from mailflock.window.member import Member, Ruling, bare, digest
from mailflock.window.records.alerts import Alert, RaisedAlert
from mailflock.window.records.excerpts import MAX_LINK_DOMAINS, Excerpt
from mailflock.window.records.records import new_key
from mailflock.window.records.tallies import read_tally
from mailflock.window.stream import Neighbourhood, Stream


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
        message_id=bare(mail.message_id),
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
    )
    return member if settings.keep_text else member.without_text()


def place(member: Member, near: Neighbourhood, match: Match | None) -> Placement:
    """A mail joins its best match if that scores above 0, and else opens a batch."""
    joined = match.loaded if match and match.score > 0 else None
    return placed(member, near, joined, round(match.score, 4) if match else None)


def facts_of(
    placement: Placement, match: Match | None, model: Model, stream: str, *, has_rules: bool
) -> Facts:
    member, target, now = placement.member, placement.target, time.time()
    verdict = target.pin.verdict_at(now) if target.pin else None
    is_asked = not member.opened_batch and (has_rules or target.holds_back)
    is_own = bool(is_asked and match and has_own_content(member.fingerprint, match, model))
    return Facts(stream, now, member, placement.batch, verdict, match and match.pinned_score, is_own)


def consequences_of(
    ruling: Ruling, reading: Reading, placement: Placement, stream: Stream, settings: Settings
) -> Consequences:
    member, tally, raised, excerpt = placement.member, None, None, None
    if not placement.is_retry and alerts.is_watched(reading.submission.envelope, stream.name, settings):
        before = read_tally(stream.window, member, placement.target)
        spans, burst = alerts.tallied(before.spans, member, settings)
        tally = before._replace(spans=spans, lasts=settings.alert_within) if spans != before.spans else None
        raised = _alert(member, burst, settings) if burst else None
    if settings.keep_text and settings.keep_excerpts and placement.takes_excerpt:
        domains = dict.fromkeys(each.decode(errors="replace") for each in link_tokens(reading.links)[0])
        excerpt = Excerpt(member.fingerprint.subject, reading.opening, tuple(domains)[:MAX_LINK_DOMAINS])
    return Consequences(ruling, tally, raised, excerpt, settings.record_age)


def _alert(member: Member, burst: alerts.Burst, settings: Settings) -> RaisedAlert:
    now, subject = member.arrival / 1e6, member.fingerprint.subject
    alert = Alert(now, member.batch_id, member.user, member.client_address, *burst, subject, member.sender)
    return RaisedAlert(new_key(now), alert, for_webhook=bool(settings.webhook_url))


def assignment_of(facts: Facts, ruling: Ruling, alert: RaisedAlert | None) -> Assignment:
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
        alert_id=public_id(facts.stream, alert.key) if alert else None,
    )
