"""Known senders, learned from the site's own mail.

A sender is its From address together with what bears that out: the site's own DMARC or DKIM result, or else
the envelope's domain and the client's network. So a forged From is another sender, and starts with nothing.
"""

from collections.abc import Iterable
from functools import partial

import msgspec
from msgspec.structs import replace

from mailflock.engine.comparing import TELLING
from mailflock.engine.distinct import hashed
from mailflock.engine.member import AUTHENTICATED, Member, Standing, address_key, concealed_mark
from mailflock.store.stream import Stream
from mailflock.store.tables import Table, most_records
from mailflock.store.transaction import Transaction

_DAY = 86400
# A sender is known once it has had mail on this many days, the first of them this long ago.
_KNOWN_DAYS, _KNOWN_AFTER = 3, 2 * _DAY
# A mark is usual once the sender has had it for this long, or for half of its own time if that is shorter.
_USUAL_AFTER, _USUAL_AFTER_AT_LEAST = 3 * _DAY, _DAY / 2
_FORGOTTEN_AFTER, _UNKNOWN_FORGOTTEN_AFTER = 400 * _DAY, 40 * _DAY
_MOST_MARKS, _MOST_WRITTEN_TO = 64, 20
_WRITTEN_TO = b"sent"


class Sender(msgspec.Struct, array_like=True, frozen=True):
    first: float
    last: float
    days: int = 1
    marks: dict[int, int] = {}
    """By its hash, when each mark was first seen. Those that were seen last stand last."""
    days_with_new_links: int = 0


def _aged_from(sender: Sender) -> float:
    """Counts senders that are not known as older, so that no flood of them pushes a known one out."""
    return sender.last - (sender.days < _KNOWN_DAYS) * (_FORGOTTEN_AFTER - _UNKNOWN_FORGOTTEN_AFTER)


SENDERS = Table(
    "sender", Sender, dated=_aged_from, kept=lambda _: _FORGOTTEN_AFTER, most=most_records, is_by_age=True
)
"""By digests of the address and of what bears it out. One that the site has written to has one more."""


def records_for(member: Member, written_to: Iterable[str]) -> list[bytes]:
    """Returns the keys of the records that `standing_of` and `learn_recipients` read."""
    own = [key, key[:8] + _WRITTEN_TO] if (key := member.standing.sender) else []
    return list(map(SENDERS.prefix.__add__, own + _keys_for(written_to) if written_to else own))


def standing_of(member: Member, tx: Transaction, outbound: Stream | None, now: float) -> Standing:
    """Returns the mail's standing with what the site knows of its sender."""
    standing, key = member.standing, member.standing.sender
    sender, written_to = _peek(tx, [key, key[:8] + _WRITTEN_TO])
    age = now - sender.first if sender else 0
    is_known = bool(sender and sender.days >= _KNOWN_DAYS and age >= _KNOWN_AFTER)
    if not is_known and (standing.proof == AUTHENTICATED or age >= _DAY):
        is_known = bool(written_to or (outbound and SENDERS.get(outbound, key[:8] + _WRITTEN_TO)))
    if not sender or not is_known:
        return Standing(key, standing.proof, is_known)
    usual, has_news, before = 0, False, now - max(min(_USUAL_AFTER, age / 2), _USUAL_AFTER_AT_LEAST)
    for at, mark in enumerate(member.marks.values):
        if sender.marks.get(_hash_of(mark), now) <= before:
            usual |= 1 << at
        elif mark.startswith(TELLING) and not member.marks.own >> at & 1:
            has_news = True
    links_vary = 2 * sender.days_with_new_links >= max(sender.days, _KNOWN_DAYS)
    return Standing(key, standing.proof, is_known, usual, age >= _DAY and not has_news, links_vary)


def as_of_now(tx: Transaction, member: Member) -> Member:
    """Returns a stored mail with the standing that it would have if it came now."""
    if not member.standing.sender or member.standing.is_familiar:
        return member
    standing = standing_of(member, tx, None, tx.now)
    return replace(member, standing=standing) if standing.is_known else member


def learn_sender(tx: Transaction, member: Member) -> None:
    """Notes a mail that has nothing against it. If two workers do so at once, one note may be lost."""
    key, now = member.standing.sender, member.time
    (before,) = _peek(tx, [key])
    sender = before or Sender(now, now)
    seen = [_hash_of(each) for each in member.marks.values if each.startswith(TELLING)]
    is_new_day = now // _DAY > sender.last // _DAY
    if before and not is_new_day and sender.marks.keys() >= set(seen):
        return
    marks = dict(sender.marks)
    for each in seen:
        marks[each] = marks.pop(each, int(now))
    latest = dict(list(marks.items())[-_MOST_MARKS:])
    links = (_hash_of(each) for each in member.marks.values if each.startswith("link:"))
    with_new_links = sender.days_with_new_links + (is_new_day and not sender.marks.keys() >= set(links))
    times = min(sender.first, now), max(sender.last, now)
    after = Sender(*times, sender.days + is_new_day, latest, with_new_links)
    SENDERS.write(tx, key, before, after)


def learn_recipients(tx: Transaction, recipients: Iterable[str], now: float) -> None:
    """Notes that one of the site's users has written to these addresses."""
    keys = _keys_for(recipients)
    for key, before in zip(keys, _peek(tx, keys), strict=True):
        if not before or now - before.last > _DAY:
            SENDERS.write(tx, key, before, Sender(before.first if before else now, now, _KNOWN_DAYS))


def _keys_for(recipients: Iterable[str]) -> list[bytes]:
    return [address_key(each) + _WRITTEN_TO for each in list(recipients)[:_MOST_WRITTEN_TO]]


def count_written_to(tx: Transaction, addresses: Iterable[str], now: float) -> int:
    """Returns to how many of these addresses the site's users had written a day ago."""
    found = _peek(tx, [address_key(each) + _WRITTEN_TO for each in addresses])
    return sum(each.first < now - _DAY for each in found if each)


def unlearn(tx: Transaction, member: Member) -> None:
    """Forgets what a reported mail has taught: its new marks, or its sender if that was not yet known."""
    standing = member.standing
    if standing.sender and (sender := SENDERS.get(tx, standing.sender)):
        values = enumerate(member.marks.values)
        new = {_hash_of(mark) for at, mark in values if not standing.usual >> at & 1}
        marks = {each: first for each, first in sender.marks.items() if each not in new}
        SENDERS.put(tx, standing.sender, replace(sender, marks=marks) if standing.is_known else None)


def forget_sender(stream: Stream, address: str) -> None:
    def plan(keys: list[bytes], tx: Transaction) -> None:
        for key in keys:
            SENDERS.put(tx, key, None)

    for page in SENDERS.pages(stream, address_key(address)):
        if page:
            stream.transact(partial(plan, [key for key, _ in page]))


def _hash_of(mark: str) -> int:
    return hashed(concealed_mark(mark))


def _peek(tx: Transaction, keys: list[bytes]) -> list[Sender | None]:
    stored = tx.peek([SENDERS.prefix + key for key in keys])
    return [SENDERS.decode(each) if each else None for each in stored]
