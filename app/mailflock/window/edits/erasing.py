"""Taking erased mails out of the records that outlast the window."""

from collections.abc import Callable

from msgspec.structs import replace

from mailflock.store.change import Change
from mailflock.window.member import Member
from mailflock.window.records.corrections import CORRECTIONS
from mailflock.window.stored import Window


def erasing_from_correction(window: Window, key: bytes, is_erased: Callable[[Member], bool]) -> Change:
    """A correction goes when one of its sides has no mail left."""
    change = Change()
    if correction := CORRECTIONS.watch(window, key, change):
        mails, others = (
            tuple(each for each in side if not is_erased(each))
            for side in (correction.mails, correction.others)
        )
        if mails and (others or correction.kind == "confirm"):
            CORRECTIONS.put(change, key, replace(correction, mails=mails, others=others))
        else:
            CORRECTIONS.drop(change, key)
    return change
