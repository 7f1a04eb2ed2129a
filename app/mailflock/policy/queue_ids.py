"""The queue ids of a batch, for `postsuper`. Those of held mail outlast the window, as the mail does."""

import re
from collections.abc import Iterator

import msgspec

from mailflock.policy.exemptions import FROM_VERDICTS
from mailflock.window import orders
from mailflock.window.aliases import batch_named, find_batch
from mailflock.window.batch import LoadedBatch
from mailflock.window.interface import Change, Window
from mailflock.window.member import ID_BYTES, Member, digest
from mailflock.window.queries import list_members
from mailflock.window.records import Page, Records, time_key
from mailflock.window.stream import Stream

# A client can post any text as a queue id. To postsuper, ALL means the whole queue.
_SAFE_QUEUE_ID = re.compile(r"(?!ALL$)[A-Za-z0-9]+")
_STEP = 200


class Held(msgspec.Struct, frozen=True):
    queue_id: str
    server: str
    reason: str
    time: float
    expires: float


_HELD = Records("held", Held)
"""By batch, arrival, mail and queue id."""


def note_held(change: Change, member: Member, now: float, record_age: float) -> None:
    held = Held(member.queue_id, member.server, member.reason, now, now + record_age)
    _HELD.put(change, member.batch_id + _of_mail(member) + digest(member.queue_id, 4), held, held.expires)


def move_held(window: Window, change: Change, member: Member, source: LoadedBatch, batch_id: bytes) -> None:
    for each in _ids_of(source):
        for key, held in _HELD.scan(window, each + _of_mail(member)):
            _HELD.drop(change, key)
            _HELD.put(change, batch_id + key[ID_BYTES:], held, held.expires)


def queue_ids(
    stream: Stream, batch_id: bytes, server: str | None, *, only_held: bool, with_spared: bool = False
) -> list[str]:
    """Of the members that the mail server accepted, but for those that the policy spares."""
    loaded = find_batch(stream, batch_id)
    ids = _ids_of(loaded) if loaded else [batch_id]
    found = [(held.queue_id, held.server) for each in ids for _, held in _HELD.scan(stream.window, each)]
    if not found and not loaded:
        loaded = batch_named(stream, batch_id)
    if loaded and not only_held:
        for member in _members(stream.window, loaded):
            if with_spared or not (member.exemption in FROM_VERDICTS or member.reason.startswith("weak:")):
                found.append((member.former_queue_id, member.server))
                found += [(member.queue_id, member.server)] * member.was_accepted
    wanted = (each for each, queue in found if server is None or queue.lower() == server.lower())
    return list(dict.fromkeys(filter(_SAFE_QUEUE_ID.fullmatch, wanted)))


def batches_with_held_mail(window: Window, limit: int, cursor: bytes | None) -> Page[tuple[bytes, Held]]:
    """Each with the first of its mails that was held, whether or not the window still has it."""
    found: list[tuple[bytes, Held]] = []
    while len(found) < limit:
        page = _HELD.page(window, b"", 1, cursor and orders.end_of(cursor))
        if not page.items:
            return Page(found, None)
        cursor = page.items[0][0][:ID_BYTES]
        found.append((cursor, page.items[0][1]))
    return Page(found, cursor)


def _ids_of(loaded: LoadedBatch) -> list[bytes]:
    """Held mail stays under the id that its batch had then."""
    return [loaded.batch.id, *(loaded.pin.merged if loaded.pin else ())]


def _of_mail(member: Member) -> bytes:
    return time_key(member.arrival / 1e6) + member.id


def _members(window: Window, loaded: LoadedBatch) -> Iterator[Member]:
    page = list_members(window, loaded, _STEP, None)
    yield from page.items
    while page.cursor:
        page = list_members(window, loaded, _STEP, page.cursor)
        yield from page.items
