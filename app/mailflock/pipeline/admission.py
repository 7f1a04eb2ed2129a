"""A mail's way, from its reading to its commit. Every front end and every scan goes through `admit`."""

import contextlib

from mailflock.errors import StoreError
from mailflock.model.matching import Match, best_match
from mailflock.model.model import Model
from mailflock.pipeline.assignment import Assignment
from mailflock.pipeline.context import Sight, as_a_verdict_saw_it, in_context, learn_from
from mailflock.pipeline.reading import Reading
from mailflock.pipeline.steps import assignment_of, consequences_of, facts_of, member_of, place
from mailflock.policy.ruling import decide
from mailflock.settings import Settings
from mailflock.window.entering import entering
from mailflock.window.stream import Stream


def admit(
    reading: Reading, stream: Stream, model: Model, settings: Settings, *, dry_run: bool = False
) -> Assignment:
    """Only the last steps write. If another writer came first, the mail looks at the window again."""
    member = member_of(reading, settings)
    for attempt in stream.attempts():
        sight, match = matched(in_context(reading, member, stream), stream, model)
        placement = place(sight.member, sight.near, match)
        facts = facts_of(placement, match, model, stream.name, has_rules=bool(settings.rules))
        ruling = decide(facts, settings)
        consequences = consequences_of(ruling, sight.reading, placement, stream.name, settings)
        change = entering(placement, consequences, attempt)
        if dry_run or not change or stream.commit(change):
            break
    if not (dry_run or placement.is_retry):
        # The mail is committed and must be acknowledged. The next one teaches the same.
        with contextlib.suppress(StoreError):
            keep_text = settings.keep_text and settings.keep_excerpts
            learn_from(sight, placement, stream, keep_text=keep_text)
    return assignment_of(facts, ruling, None if dry_run else consequences.alert)


def matched(sight: Sight, stream: Stream, model: Model) -> tuple[Sight, Match | None]:
    earlier = as_a_verdict_saw_it(sight, stream, model)
    return earlier or (sight, best_match(sight.member.fingerprint, sight.near.candidates, model))
