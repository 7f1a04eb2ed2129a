"""Recording a mail that the mail server was told about already. The batch that it was told must find it."""

from mailflock.pipeline.answer import Answer
from mailflock.window.arriving.entering import Placement, placed
from mailflock.window.ids import split_id
from mailflock.window.member import Member
from mailflock.window.records.aliases import find_batch
from mailflock.window.stream import Stream


def placed_as_told(placement: Placement, answer: Answer, stream: Stream) -> Placement:
    """In that batch if it is there. If it was never stored, a mail that opens one gives it that id."""
    told = _batch_told(answer)
    if not told or told == placement.batch.id or placement.is_retry:
        return placement
    member, near = placement.member, placement.near
    if loaded := find_batch(stream, told):
        return placed(
            member, near, stream.taking_mail(loaded), answer.proposed.score if answer.proposed else None
        )
    return placed(member, near, None, member.score, told) if member.opened_batch else placement


def alias_for(placement: Placement, answer: Answer, stream: Stream) -> bytes:
    """The batch that was told, if it was never stored and the mail has now found another."""
    told = _batch_told(answer)
    return told if told and told != placement.batch.id and not find_batch(stream, told) else b""


def is_outdated(member: Member, answer: Answer, placement: Placement) -> bool:
    """Whether the mail was turned away, and a later try of it has been recorded since."""
    recorded = placement.near.earlier_try
    is_refused = answer.told is not None and answer.told.action in ("defer", "reject")
    return is_refused and recorded is not None and recorded.arrival > member.arrival


def _batch_told(answer: Answer) -> bytes | None:
    named = split_id(answer.proposed.batch_id) if answer.told and answer.proposed else None
    return named[1] if named else None
