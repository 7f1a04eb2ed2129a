"""The queue ids of held mail, which outlast the window as the mail does."""

import time

import msgspec

from mailflock.store.change import Change
from mailflock.store.items import ID_BYTES
from mailflock.window import sort_keys
from mailflock.window.batch import LoadedBatch
from mailflock.window.member import Member, digest
from mailflock.window.records.records import Page, Records, time_key
from mailflock.window.stored import Window


class Held(msgspec.Struct, frozen=True):
    queue_id: str
    server: str
    reason: str
    time: float
    expires: float


HELD = Records("held", Held)
"""By batch, arrival, mail and queue id."""


def add_held(change: Change, member: Member, record_age: float) -> None:
    now = time.time()
    held = Held(member.queue_id, member.server, member.reason, now, now + record_age)
    HELD.put(change, member.batch_id + _of_mail(member) + digest(member.queue_id, 4), held, held.expires)


def move_held(window: Window, change: Change, member: Member, source: LoadedBatch, batch_id: bytes) -> None:
    for each in held_under(source):
        for key, held in HELD.scan(window, each + _of_mail(member)):
            HELD.drop(change, key)
            HELD.put(change, batch_id + key[ID_BYTES:], held, held.expires)


def batches_with_held_mail(window: Window, limit: int, cursor: bytes | None) -> Page[tuple[bytes, Held]]:
    """Each with the first of its mails that was held, whether or not the window still has it."""
    found: list[tuple[bytes, Held]] = []
    while len(found) < limit:
        page = HELD.page(window, b"", 1, cursor and sort_keys.end_of(cursor))
        if not page.items:
            return Page(found, None)
        cursor = page.items[0][0][:ID_BYTES]
        found.append((cursor, page.items[0][1]))
    return Page(found, cursor)


def held_under(loaded: LoadedBatch) -> list[bytes]:
    """Held mail stays under the id that its batch had then."""
    return [loaded.batch.id, *(loaded.pin.merged if loaded.pin else ())]


def _of_mail(member: Member) -> bytes:
    return time_key(member.arrival / 1e6) + member.id
