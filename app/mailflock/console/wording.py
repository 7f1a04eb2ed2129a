"""Puts times, scores and actions in the words that the pages use. All times are in UTC."""

from datetime import UTC, datetime

from mailflock.display import counted
from mailflock.engine.distinct import DISTINCT_SAMPLE

ACTIONS = {
    "allow": "Deliver, whatever the rules say",
    "tag": "Deliver with the batch header",
    "hold": "Keep in the mail server's hold queue",
    "defer": "Tell the sender to try again later",
    "reject": "Refuse for good",
}
OUTCOMES = {
    "dismissed": "The alert is dismissed.",
    "withdrawn": "The correction is withdrawn.",
    "added": "The block is added, and no longer counts from the next mail on.",
    "struck": "The block is struck, and counts as a mail's own again.",
    "removed": "The block is off the list.",
    "unchanged": "That had already been done, so nothing was changed.",
}
_UNITS = ((2 * 86400, 86400, "day"), (2 * 3600, 3600, "hour"), (60, 60, "minute"), (0, 1, "second"))


def moment(seconds: float, layout: str = "%Y-%m-%d %H:%M") -> str:
    return datetime.fromtimestamp(seconds, UTC).strftime(layout)


def duration(seconds: float) -> str:
    size, unit = next((size, unit) for least, size, unit in _UNITS if max(0, seconds) >= least)
    return counted(int(max(0, seconds) // size), unit, unit + "s")


def ago(seconds: float, now: float) -> str:
    """Returns how long ago a time was, or the date once that is the more telling."""
    passed = now - seconds
    if passed < 60:
        return "just now"
    if passed < 3600:
        return f"{passed // 60:.0f} min ago"
    return f"{passed // 3600:.0f} h ago" if passed < 86400 else moment(seconds)


def distinct(count: int) -> str:
    """Returns a number of senders or clients, marked as an estimate if it is large."""
    return f"{count:,}" if count < DISTINCT_SAMPLE else f"≈{count:,}"


def signed(score: float) -> str:
    return f"{score:+.2f}".replace("-", "−")


def sentence(message: str) -> str:
    """Returns an error's message as a sentence, with a capital and a full stop."""
    return message[:1].upper() + message[1:].rstrip(".") + "."
