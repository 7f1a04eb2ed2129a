"""Every list in a window, as byte strings that sort in the list's order. Most end with an id."""

import os
import struct
from typing import Literal

from mailflock.engine.batch import Batch
from mailflock.engine.ids import ID_BYTES
from mailflock.engine.member import Member
from mailflock.engine.pin import Pin
from mailflock.store.change import BACKLOG_ENTRY

Sort = Literal["size", "growth", "time"]

ARRIVALS = b"a"
MEMBERS = b"m"
VERDICTS = b"v"
VERDICT_ENDS = b"e"
RECORDS = b"r"
AGES = b"y"
LISTS = b"l"
UNFINISHED_MERGES = b"j"
# Mail that was stored this long after it arrived. The search index may have moved past it by then.
LATECOMERS, LATE_SECONDS = b"u", 3
BACKLOGS = BACKLOG_ENTRY
RANKINGS: dict[Sort, bytes] = {"size": b"s", "growth": b"g", "time": b"t"}
# Most batches are one lone mail. Leaving those out of all lists but the arrivals saves a fifth of the memory.
MIN_LISTED_SIZE = 2


def position_of(member: Member) -> bytes:
    """Returns a mail's place in any list of mails."""
    return member.arrival.to_bytes(8) + member.id


def arrivals_from(microseconds: int) -> bytes:
    return ARRIVALS + max(0, microseconds).to_bytes(8)


def arrival_in(entry: bytes) -> int:
    return int.from_bytes(entry[-ID_BYTES - 8 : -ID_BYTES])


def members_of(batch_id: bytes) -> bytes:
    return MEMBERS + batch_id


def member_entry(member: Member) -> bytes:
    return MEMBERS + member.batch_id + position_of(member)


def batch_entries(batch: Batch) -> set[bytes]:
    """Returns a batch's entries in the lists of batches."""
    if batch.merging:
        return {UNFINISHED_MERGES + batch.id}
    if batch.size < MIN_LISTED_SIZE or not batch.in_window:
        return set()
    # Big-endian doubles that are not negative sort as their bytes do. Growth is rounded so that
    # hosts whose maths libraries differ in the last bit still name the same entry.
    ending = struct.pack(">d", batch.last_time) + batch.id
    return {
        RANKINGS["size"] + batch.size.to_bytes(8) + ending,
        RANKINGS["growth"] + round(batch.growth * 1000).to_bytes(8) + ending,
        RANKINGS["time"] + ending,
    }


def pin_entries(batch_id: bytes, pin: Pin | None) -> set[bytes]:
    """Returns a pin's entries in the lists of verdicts, and of the times at which they end."""
    if not pin:
        return set()
    given, ends = (pin.verdict.time, pin.verdict.expires) if pin.verdict else (None, pin.lingers)
    return {
        prefix + time_key(time) + batch_id
        for prefix, time in ((VERDICTS, given), (VERDICT_ENDS, ends))
        if time
    }


def sizes_from(size: int) -> bytes:
    return RANKINGS["size"] + size.to_bytes(8)


def end_of(prefix: bytes) -> bytes:
    """Returns a bound that sorts after every entry that starts with `prefix`."""
    return prefix + b"\xff" * 32


def ids_of(entries: list[bytes]) -> list[bytes]:
    return [entry[-ID_BYTES:] for entry in entries]


def time_key(seconds: float) -> bytes:
    return round(max(0, seconds) * 1e6).to_bytes(8)


def new_key(seconds: float) -> bytes:
    """Returns a key that sorts by time and is as long as an id. Its last bits are random."""
    return (round(seconds * 1e3) << 20 | int.from_bytes(os.urandom(3)) >> 4).to_bytes(8)
