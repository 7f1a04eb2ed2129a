"""Noting what an operator did in the mail server's queue, or in the mailboxes."""

from collections import Counter
from collections.abc import Mapping, Sequence

from msgspec.structs import replace

from mailflock.store.change import Change
from mailflock.store.items import ID_BYTES
from mailflock.window.records.audit import Author
from mailflock.window.records.held import HELD, Outcome
from mailflock.window.records.recalls import RECALLS, Recalled
from mailflock.window.stored import Window


def settling(window: Window, keys: Sequence[bytes], outcome: Outcome, author: Author) -> tuple[Change, int]:
    """With the number of mails that were held until now."""
    change, batches = Change(), Counter[bytes]()
    for key in dict.fromkeys(keys):
        if (held := HELD.watch(window, key, change)) and not held.outcome:
            HELD.put(change, key, replace(held, outcome=outcome))
            batches[key[:ID_BYTES]] += 1
    if outcome != "gone":
        for batch_id, mails in batches.items():
            author.sign(change, batch_id, outcome, mails=mails)
    return change, batches.total()


def recalling(batch_id: bytes, copies: Mapping[bytes, Recalled], author: Author) -> Change:
    change = Change()
    for key, copy in copies.items():
        RECALLS.put(change, key, copy, copy.expires)
    author.sign(change, batch_id, "recalled", mails=len(copies))
    return change


def restoring(batch_id: bytes, copies: Mapping[bytes, Recalled], author: Author) -> Change:
    change = Change()
    for key, copy in copies.items():
        RECALLS.cancel_expiry(change, key, copy.expires)
        RECALLS.drop(change, key)
    author.sign(change, batch_id, "restored", mails=len(copies))
    return change
