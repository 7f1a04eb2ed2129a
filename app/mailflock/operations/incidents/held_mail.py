"""Held mail, one by one. The mail server has the mail itself, and is asked by the command line."""

from collections.abc import Sequence

from mailflock.window.edits.taking_back import settling
from mailflock.window.records.aliases import ids_of_batch
from mailflock.window.records.audit import Author
from mailflock.window.records.held import HELD, Held, Outcome
from mailflock.window.records.records import Page
from mailflock.window.stream import Stream


def still_held(
    stream: Stream, batch_id: bytes | None, limit: int, cursor: bytes | None
) -> Page[tuple[bytes, Held]]:
    """By batch, and then in order of arrival. A page may be short and still not be the last."""
    found, after = list[tuple[bytes, Held]](), cursor or b""
    for prefix in sorted(ids_of_batch(stream, batch_id)) if batch_id else [b""]:
        if len(found) < limit and after[: len(prefix)] <= prefix:
            rest = after[len(prefix) :] if after.startswith(prefix) else None
            found += HELD.page(stream.window, prefix, limit - len(found), rest).items
    return Page(
        [each for each in found if not each[1].outcome], found[-1][0] if len(found) == limit else None
    )


def still_held_in(
    streams: Sequence[Stream], batch_id: bytes | None, limit: int, cursor: bytes | None
) -> Page[tuple[bytes, Held, str]]:
    """One stream after another. A cursor starts with the number of its stream."""
    first, after = (int.from_bytes(cursor[:2]), cursor[2:]) if cursor else (0, None)
    found: list[tuple[bytes, Held, str]] = []
    for number, stream in list(enumerate(streams))[first:]:
        page = still_held(stream, batch_id, limit - len(found), after if number == first else None)
        found += [(*each, stream.name) for each in page.items]
        if page.cursor:
            return Page(found, number.to_bytes(2) + page.cursor)
    return Page(found, None)


def settle(stream: Stream, keys: Sequence[bytes], outcome: Outcome, author: Author) -> int:
    """Returns how many of them were held until now."""
    for _ in stream.attempts():
        change, settled = settling(stream.window, keys, outcome, author)
        if stream.commit(change):
            break
    return settled
