"""Every list in a window, as byte strings that sort in the list's order. Most end with an id."""

import struct
from typing import Literal

from mailflock.store import backlogs
from mailflock.store.items import ID_BYTES
from mailflock.window.batch import Batch
from mailflock.window.member import Member

Sort = Literal["size", "growth", "time"]

ARRIVALS = b"a"
VERDICTS = b"v"
VERDICT_ENDS = b"e"
RECORDS = b"r"
EXPIRIES = b"x"
LAST_SEEN = b"c"
# Mail that was stored this long after it arrived. The search index may have moved past it by then.
LATECOMERS, LATE_SECONDS = b"u", 3
BACKLOGS = backlogs.ENTRY
RANKINGS: dict[Sort, bytes] = {"size": b"s", "growth": b"g", "time": b"t"}
# Most batches are one lone mail. Leaving those out of all lists but the arrivals saves a fifth of the memory.
MIN_LISTED_SIZE = 2


def arrival_entry(member: Member) -> bytes:
    return arrivals_from(member.arrival) + member.id


def latecomer_entry(member: Member) -> bytes:
    return LATECOMERS + position_of(member)


def position_of(member: Member) -> bytes:
    """Its place in any list of mails."""
    return member.arrival.to_bytes(8) + member.id


def arrivals_from(microseconds: int) -> bytes:
    return ARRIVALS + max(0, microseconds).to_bytes(8)


def arrival_in(entry: bytes) -> int:
    return int.from_bytes(entry[-ID_BYTES - 8 : -ID_BYTES])


def members_of(batch_id: bytes) -> bytes:
    return b"m" + batch_id


def member_entry(member: Member) -> bytes:
    return members_of(member.batch_id) + position_of(member)


def ranking_entries(batch: Batch) -> set[bytes]:
    if batch.size < MIN_LISTED_SIZE or not batch.in_window:
        return set()
    # Big-endian doubles that are not negative sort as their bytes do. Growth is rounded so that
    # hosts whose maths libraries differ in the last bit still name the same entry.
    ending = struct.pack(">d", batch.last_time) + batch.id
    return {
        sizes_from(batch.size) + ending,
        RANKINGS["growth"] + round(batch.growth * 1000).to_bytes(8) + ending,
        RANKINGS["time"] + ending,
    }


def sizes_from(size: int) -> bytes:
    return RANKINGS["size"] + size.to_bytes(8)


def end_of(prefix: bytes) -> bytes:
    """Sorts after every entry that starts with `prefix`."""
    return prefix + b"\xff" * 32


def ids_of(entries: list[bytes]) -> list[bytes]:
    return [entry[-ID_BYTES:] for entry in entries]
