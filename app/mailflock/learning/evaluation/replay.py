"""Mails that are fingerprinted already, put in batches by the service's own steps."""

from mailflock.engine.matching import best_match
from mailflock.engine.model import Model
from mailflock.pipeline.steps import place
from mailflock.window.arriving.entering import entering
from mailflock.window.member import Member
from mailflock.window.stream import Stream


def replay(member: Member, stream: Stream, model: Model) -> bytes:
    """Returns its batch's id. For a window that nobody else writes to."""
    near = stream.neighbourhood(member)
    placement = place(member, near, best_match(member.fingerprint, near.candidates, model))
    if change := entering(placement):
        stream.commit(change)
        stream.trim()
    return placement.batch.id
