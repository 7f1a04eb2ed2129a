"""Addresses that only spam is sent to."""

from collections.abc import Collection, Iterable

from mailflock.window.member import mailbox_of


def has_trap(recipients: Iterable[str], traps: Collection[str]) -> bool:
    """Of the envelope alone, as a sender can write anything in To."""
    names = (name for each in recipients for name in (each, mailbox_of(each), "@" + each.rpartition("@")[2]))
    return bool(traps) and any(name in traps for name in names)
