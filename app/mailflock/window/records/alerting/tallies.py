"""For alerts: how many recipients one account or client has sent one batch to.

Each is a record of its own, so that the senders of a batch do not conflict over it.
"""

import time
from typing import NamedTuple

import msgspec

from mailflock.store.change import Change
from mailflock.window.batch import LoadedBatch, Spans
from mailflock.window.distinct import hashed
from mailflock.window.member import Member
from mailflock.window.records.held import held_under
from mailflock.window.records.records import Records
from mailflock.window.stored import Window


class Tally(msgspec.Struct, array_like=True, frozen=True):
    spans: Spans
    expires: float


TALLIES = Records("tally", Tally)
"""By batch and sender."""


class Tallied(NamedTuple):
    sender: int
    spans: Spans
    stored: Tally | None = None
    """The record that this is to replace."""
    lasts: float = 0.0


def read_tally(window: Window, member: Member, target: LoadedBatch) -> Tallied:
    """A batch goes on from the tally of one that was merged into it."""
    sender = hashed(member.user or member.client_address)
    keys = [each + sender.to_bytes(4) for each in held_under(target)] if target.batch.revision else []
    found = TALLIES.get_all(window, keys)
    spans = next((each.spans for each in found.values()), target.batch.tallies.get(sender, ()))
    return Tallied(sender, spans, found.get(keys[0]) if keys else None)


def write_tally(change: Change, batch_id: bytes, tallied: Tallied) -> None:
    key, expires = batch_id + tallied.sender.to_bytes(4), time.time() + tallied.lasts
    TALLIES.expect(change, key, tallied.stored)
    if tallied.stored:
        TALLIES.cancel_expiry(change, key, tallied.stored.expires)
    TALLIES.put(change, key, Tally(tallied.spans, expires), expires)
