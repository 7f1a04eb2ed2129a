"""Dropping what has had its time."""

from mailflock.policy.verdicts import lift_expired
from mailflock.window.records import drop_expired
from mailflock.window.stream import Stream


def tidy(stream: Stream, record_age: float) -> bool:
    """One short step. True if there may be more to do."""
    return any([stream.sweep(), lift_expired(stream, record_age), drop_expired(stream.window)])
