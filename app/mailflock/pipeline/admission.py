"""A mail's way, from its reading to its commit. Every front end and every scan goes through `admit`."""

from mailflock.model.matching import best_match
from mailflock.model.model import Model
from mailflock.pipeline.assignment import Assignment
from mailflock.pipeline.reading import Reading
from mailflock.pipeline.steps import assignment_of, consequences_of, facts_of, member_of, place
from mailflock.policy.ruling import decide
from mailflock.settings import Settings
from mailflock.window.entering import entering
from mailflock.window.stream import Stream


def admit(
    reading: Reading, stream: Stream, model: Model, settings: Settings, *, dry_run: bool = False
) -> Assignment:
    """Only the last step writes. If another writer came first, the mail looks at the window again."""
    member = member_of(reading, settings)
    for attempt in stream.attempts():
        near = stream.neighbourhood(member)
        match = best_match(member.fingerprint, near.candidates, model)
        placement = place(member, near, match)
        facts = facts_of(placement, match, stream.name, member.arrival / 1e6)
        ruling = decide(facts, settings)
        consequences = consequences_of(ruling, reading, placement, stream.name, settings)
        change = entering(placement, consequences, attempt)
        if dry_run or not change or stream.commit(change):
            break
    return assignment_of(facts, ruling, None if dry_run else consequences.alert)
