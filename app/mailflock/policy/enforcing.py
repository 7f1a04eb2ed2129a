"""Applying the policy to a mail, in the same commit that puts it in its batch."""

from mailflock.decoder import Placing
from mailflock.policy import ruling
from mailflock.policy.queue_ids import note_held
from mailflock.settings.policy import PolicySettings


def enforce(placing: Placing, stream: str, settings: PolicySettings, now: float) -> None:
    """Rules decide where a verdict only tags, as it does a weak match."""
    member, pin = placing.member, placing.target.pin
    found = ruling.DEFAULT
    if verdict := pin.verdict_at(now) if pin else None:
        found = ruling.by_verdict(verdict, member, placing.pinned_score, settings.margin)
    if settings.rules and found.action == "tag" and not found.reason.startswith("exempt:"):
        ruled = ruling.by_rules(settings, stream, placing.batch, member, now)
        found = ruled if found == ruling.DEFAULT or ruled.action != "tag" else found
    if found != (member.action, member.reason):
        placing.amend_member(action=found.action, reason=found.reason)
    if found.action == "hold" and member.queue_id:
        note_held(placing.change, placing.member, now, settings.record_age)
