"""A window's upkeep, most of which is dropping what has had its time."""

from mailflock.operations.upkeep.bounds import keep_within_bounds
from mailflock.operations.verdicts import lift_expired
from mailflock.settings import Settings
from mailflock.window.records.common_blocks import forget_unseen
from mailflock.window.records.records import drop_expired
from mailflock.window.search.segments import index_some
from mailflock.window.stream import Stream


def expire_some(stream: Stream, settings: Settings) -> bool:
    """One short step. True if there may be more to do."""
    window = stream.window
    stream.settle()
    steps = [
        stream.sweep(),
        lift_expired(stream, settings.record_age),
        drop_expired(window),
        forget_unseen(window),
    ]
    return any([*steps, keep_within_bounds(stream, settings), index_some(window), window.resize()])
