"""Taking one mail in: its batch, its action and all that is kept of it, in one commit."""

from dataclasses import dataclass

from msgspec.structs import replace

from mailflock.decoder import Placing, placings
from mailflock.policy import alerts
from mailflock.policy.enforcing import enforce
from mailflock.policy.exemptions import exemption_of
from mailflock.settings import Settings
from mailflock.similarity.model import Model
from mailflock.similarity.shapes import link_tokens
from mailflock.submission import Reading, member_of
from mailflock.window.excerpts import EXCERPTS, EXCERPTS_PER_BATCH, MAX_LINK_DOMAINS, Excerpt
from mailflock.window.ids import public_id
from mailflock.window.stream import Stream


@dataclass(frozen=True, slots=True, kw_only=True)
class Assignment:
    """Where a mail was put, and what should be done with it."""

    mail_id: str
    batch_id: str
    batch_size: int
    batch_rate: float
    """Mails a minute, as a moving average over about ten minutes."""
    batch_senders: int
    new_batch: bool
    score: float | None
    """Mean similarity to the nearest batch: positive if the mail joined it, None if none was near."""
    action: str
    reason: str
    alert_id: str | None = None
    """If this mail raised an alert."""


def admit(
    reading: Reading, stream: Stream, model: Model, settings: Settings, *, dry_run: bool = False
) -> Assignment:
    member = member_of(reading)
    if exemption := exemption_of(reading, settings):
        member = replace(member, exemption=exemption)
    now = member.arrival / 1e6
    is_watched = alerts.is_watched(reading.submission.envelope, stream.name, settings)
    for placing in placings(member if settings.keep_text else member.without_text(), stream, model):
        enforce(placing, stream.name, settings, now)
        is_new = placing.earlier_try is None
        alert = alerts.count(placing, settings, now) if is_new and is_watched else None
        if is_new and settings.keep_text and settings.keep_excerpts:
            _keep_excerpt(placing, reading)
        if dry_run or placing.member == placing.earlier_try or stream.commit(placing.change):
            break
    member, batch = placing.member, placing.batch
    return Assignment(
        mail_id=public_id(stream.name, member.id),
        batch_id=public_id(stream.name, batch.id),
        batch_size=batch.size,
        batch_rate=round(batch.rate(now), 3),
        batch_senders=batch.senders,
        new_batch=member.opened_batch,
        score=member.score,
        action=member.action,
        reason=member.reason,
        alert_id=public_id(stream.name, alert) if alert and not dry_run else None,
    )


def _keep_excerpt(placing: Placing, reading: Reading) -> None:
    """Never of a mail that is alone, which is most likely one that a person wrote."""
    batch = placing.batch
    if placing.member.opened_batch or len(batch.excerpted) >= EXCERPTS_PER_BATCH:
        return
    domains = [each.decode(errors="replace") for each in link_tokens(reading.links)[0]]
    domains = list(dict.fromkeys(domains))[:MAX_LINK_DOMAINS]
    excerpt = Excerpt(placing.member.fingerprint.subject, reading.opening, tuple(domains))
    EXCERPTS.put(placing.change, placing.member.id, excerpt)
    placing.amend_batch(
        excerpted=(*batch.excerpted, placing.member.id),
        link_domains=tuple(dict.fromkeys([*domains, *batch.link_domains]))[:MAX_LINK_DOMAINS],
    )
