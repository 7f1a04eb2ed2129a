"""Addresses that only spam is sent to."""

from collections.abc import Collection, Iterable


def has_trap(recipients: Iterable[str], traps: Collection[str]) -> bool:
    """Of the envelope alone, as a sender can write anything in To."""
    return bool(traps) and any(each in traps or "@" + each.rpartition("@")[2] in traps for each in recipients)
