"""What is written when a mail enters the window, leaves it or moves to another batch.

Invariants:

- A mail belongs to one batch. A batch with mails has an exemplar in the window, unless it has been merged.
- The index and the lists name nothing that is gone.
"""

from collections import defaultdict
from collections.abc import Mapping, Sequence
from itertools import filterfalse

import msgspec
from msgspec.structs import replace

from mailflock.engine.batch import MAX_EXEMPLARS, LoadedBatch, id_in, join_of, subject_in
from mailflock.engine.decide import Decision
from mailflock.engine.distinct import frequent
from mailflock.engine.member import Member
from mailflock.reading.layout import KEY_BYTES
from mailflock.reading.limits import MAX_LINK_DOMAINS
from mailflock.reading.masking import masked
from mailflock.store import index, sort_keys
from mailflock.store.change import Posting
from mailflock.store.tables import Table, entries_under
from mailflock.store.transaction import ConflictError, Transaction

# Enough to tell a template's fixed text from its slots.
EXCERPTS_PER_BATCH = 6
# How often a mail that would open a batch looks again because its keys changed meanwhile. This is what
# makes one batch of a burst that reaches several workers at once.
_WARY_ATTEMPTS = 6
# A retry stores its mail anew and leaves the batch alone. So the mail has its own revision, in this record.
_REVISION = b"revision:"


class Excerpt(msgspec.Struct, frozen=True):
    """The little text that is kept: the start of a few members of each batch of several mails."""

    subject: str
    text: str
    link_domains: tuple[str, ...]


EXCERPTS = Table("excerpt", Excerpt, is_exported=False)
"""By mail. One leaves the window with its mail."""


def excerpt_of(member: Member, opening: str) -> Excerpt:
    """Returns a mail's masked excerpt. Its text keeps its length, which says whether it was cut."""
    text, domains = masked(opening).ljust(len(opening)), member.link_domains[:MAX_LINK_DOMAINS]
    return Excerpt(member.fingerprint.subject, text, domains)


def enter(
    tx: Transaction, decision: Decision, postings: Mapping[bytes, bytes], opening: str | None = None
) -> None:
    """Writes a new mail and its batch. `opening` is its text for an excerpt, if one may be kept."""
    member, before, after = decision[:3]
    change, batch, position = tx.change, after.batch, sort_keys.position_of(member)
    change.put_mails[member.id] = member
    change.entries[sort_keys.ARRIVALS + position] = True
    if tx.now - member.arrival / 1e6 > sort_keys.LATE_SECONDS:
        change.entries[sort_keys.LATECOMERS + position] = True
    change.postings.append(Posting(index.mail_keys(member), member.id, index.MAILS_PER_KEY))
    change.postings.append(Posting([index.copy_key(member.fingerprint)], batch.id, 1))
    if member.retry_key:
        tx.expect_postings([member.retry_key[:KEY_BYTES]])
    if member.opened_batch:
        if tx.attempt < _WARY_ATTEMPTS:
            tx.expect_postings(_where_a_twin_would_show(member, postings))
        tx.put_batch(after)
        return

    _list_members(tx, before, [member])
    # Never of a mail that is alone, which is most likely one that a person wrote.
    if opening is not None and len(batch.excerpted) < EXCERPTS_PER_BATCH and not before.claim:
        EXCERPTS.add(tx, member.id, excerpt := excerpt_of(member, opening))
        domains = tuple(dict.fromkeys(excerpt.link_domains + batch.link_domains))[:MAX_LINK_DOMAINS]
        tx.put_batch(after.with_counts(excerpted=(*batch.excerpted, member.id), link_domains=domains))
    elif before.exemplars and before.batch.size >= sort_keys.MIN_LISTED_SIZE and after.pin is before.pin:
        tx.put_batch(after, join_of(member))
    else:
        tx.put_batch(after)


def replace_mail(tx: Transaction, earlier: Member, member: Member) -> None:
    """Puts a mail in the place of its earlier try or form. Nothing is counted."""
    _drop_mail(tx, earlier)
    if member.retry_key:
        member = replace(member, revision=earlier.revision + 1)
        tx.change.records[_REVISION + member.id] = b"%d" % member.revision
    tx.change.put_mails[member.id] = member
    if (old := index.mail_keys(earlier)) != (new := index.mail_keys(member)):
        tx.change.postings += [Posting(old, member.id, 0), Posting(new, member.id, index.MAILS_PER_KEY)]


def by_batch(tx: Transaction, mail_ids: Sequence[bytes]) -> list[tuple[LoadedBatch, list[Member]]]:
    """Returns the mails that exist, with their batches. A mail cannot move while its batch is unchanged."""
    members, found = tx.mails(mail_ids), defaultdict[bytes, list[Member]](list)
    for member in members:
        found[member.batch_id].append(member)
    batches = tx.batches(list(found))
    if members != tx.mails(mail_ids):
        raise ConflictError
    return [(each, found[each.batch.id]) for each in batches]


def leave(tx: Transaction, members: Sequence[Member], source: LoadedBatch) -> None:
    """Takes mails of one batch out of the window, with all that is kept of them there."""
    tx.put_batch(_without(tx, members, source))
    for member in members:
        _drop_mail(tx, member)
        for prefix in (sort_keys.ARRIVALS, sort_keys.LATECOMERS):
            tx.change.entries[prefix + sort_keys.position_of(member)] = False
        tx.change.postings.append(Posting(index.mail_keys(member), member.id, 0))
        if member.revision:
            tx.change.records[_REVISION + member.id] = b""
        if member.id in source.batch.excerpted:
            EXCERPTS.put(tx, member.id, None)


def move(
    tx: Transaction, members: Sequence[Member], source: LoadedBatch, target: LoadedBatch, exemplars: int
) -> tuple[LoadedBatch, LoadedBatch]:
    """Moves mails to `target`, the last few as `exemplars`, and returns both batches. No history moves."""
    left, batch = _without(tx, members, source), target.batch
    moved = [replace(each, batch_id=batch.id) for each in members]
    for member, anew in zip(members, moved, strict=True):
        replace_mail(tx, member, anew)
    tx.change.postings.append(Posting([index.copy_key(each.fingerprint) for each in moved], batch.id, 1))
    listed, in_window = _list_members(tx, target, moved), batch.in_window + len(moved)
    excerpted = (*batch.excerpted, *(each.id for each in moved if each.id in source.batch.excerpted))
    room = EXCERPTS_PER_BATCH if in_window > 1 else 0
    for mail_id in excerpted[room:]:
        EXCERPTS.put(tx, mail_id, None)
    subjects = frequent(batch.subjects, map(subject_in, listed))
    grown = target.with_counts(in_window=in_window, excerpted=excerpted[:room], subjects=subjects)
    return left, grown.with_exemplars(target.exemplars + moved[max(0, len(moved) - exemplars) :])


def _without(tx: Transaction, members: Sequence[Member], source: LoadedBatch) -> LoadedBatch:
    """Returns a batch without some of its mails. If it loses all exemplars, its newest mails take over."""
    batch, gone = source.batch, set(map(id_in, members))
    tx.change.entries |= dict.fromkeys(map(sort_keys.member_entry, members), False)
    tx.change.postings.append(Posting([index.copy_key(each.fingerprint) for each in members], batch.id, 0))
    exemplars = [each for each in source.exemplars if each.id not in gone]
    if not exemplars and batch.in_window > len(gone) and not batch.merging:
        newest = entries_under(
            tx.window, sort_keys.members_of(batch.id), len(gone) + MAX_EXEMPLARS, descending=True
        )
        exemplars = tx.mails(
            [each for each in sort_keys.ids_of(newest.items) if each not in gone][:MAX_EXEMPLARS][::-1]
        )
    return source.with_exemplars(exemplars).with_counts(
        in_window=batch.in_window - len(members),
        excerpted=tuple(each for each in batch.excerpted if each not in gone),
        subjects=frequent(batch.subjects, fewer=map(subject_in, members)),
    )


def _list_members(tx: Transaction, target: LoadedBatch, members: list[Member]) -> list[Member]:
    """Lists new members under their batch, with any that was alone until now, and returns them all."""
    listed = members if target.batch.size >= sort_keys.MIN_LISTED_SIZE else target.exemplars + members
    tx.change.entries |= dict.fromkeys(map(sort_keys.member_entry, listed), True)
    return listed


def _drop_mail(tx: Transaction, member: Member) -> None:
    """Makes the commit fail if the mail is gone by then, or was stored anew."""
    if not tx.change.put_mails.pop(member.id, None):
        tx.change.drop_mails.append(member.id)
        if member.retry_key:
            tx.change.expected_records[_REVISION + member.id] = (
                b"%d" % member.revision if member.revision else b""
            )


def _where_a_twin_would_show(member: Member, postings: Mapping[bytes, bytes]) -> list[bytes]:
    """Returns the keys under which a like mail at another worker would list the batch that it opens."""
    keys = list(filter(postings.__contains__, member.fingerprint.keys))
    unused = list(filterfalse(postings.__getitem__, keys))
    return unused or [key for key in keys if len(postings[key]) < index.CROWDED_BYTES]
