"""What has to be written when a mail enters the window, leaves it or changes its batch. No I/O."""

import time
from collections.abc import Mapping, Sequence

from msgspec.structs import replace

from mailflock.store import backlogs
from mailflock.store.change import Change, Posting
from mailflock.window import index, sort_keys
from mailflock.window.batch import Batch, LoadedBatch, trimmed
from mailflock.window.distinct import frequent
from mailflock.window.member import Member
from mailflock.window.records.excerpts import EXCERPTS, EXCERPTS_PER_BATCH

# A retry stores its mail anew and leaves the batch alone. So the mail has its own revision, in this record.
_REVISION = b"revision:"


def entering(member: Member, target: LoadedBatch, after: Batch, postings: Mapping[bytes, bytes]) -> Change:
    """`member` joins `target`, which may be empty and new. `postings` are those under the mail's keys."""
    before = target.batch
    change = Change(put_mails=[member], put_entries=[sort_keys.arrival_entry(member)])
    replace_batch(change, target, after)
    if time.time() - member.arrival / 1e6 > sort_keys.LATE_SECONDS:
        change.put_entries.append(sort_keys.latecomer_entry(member))

    if after.size >= sort_keys.MIN_LISTED_SIZE:
        unlisted = target.exemplars if before.size < sort_keys.MIN_LISTED_SIZE else []
        change.put_entries += map(sort_keys.member_entry, [*unlisted, member])
    _post_mail(change, member, index.MAILS_PER_KEY)
    _post_copies(change, [member], after.id, 1)
    if member.id in after.exemplars:
        change.postings += [
            Posting(key, after.id, index.BATCHES_PER_KEY)
            for key in member.fingerprint.keys
            if not postings[key].startswith(after.id)
        ]
        _unindex(change, target, [*(each for each in target.exemplars if each.id in after.exemplars), member])
    return change


def add_replacing(change: Change, earlier: Member, member: Member) -> None:
    """`member` takes the place of its `earlier` try or form, and nothing is counted."""
    change.drop_mails.append(earlier.id)
    change.put_mails.append(_revised(change, member))
    _post_mail(change, earlier, 0)
    _post_mail(change, member, index.MAILS_PER_KEY)


def add_leaving(change: Change, members: Sequence[Member], source: LoadedBatch, heirs: list[Member]) -> None:
    """`members` leave the window."""
    replace_batch(change, source, taken_from(change, members, source, heirs))
    for member in members:
        change.drop_entries += [sort_keys.arrival_entry(member), sort_keys.latecomer_entry(member)]
        _post_mail(change, member, 0)
        _expect(change, member)
        if member.revision:
            change.put_records[_REVISION + member.id] = b""
        if member.id in source.batch.excerpted:
            EXCERPTS.drop(change, member.id)


def taken_from(change: Change, members: Sequence[Member], source: LoadedBatch, heirs: list[Member]) -> Batch:
    """`source` without `members`, not stored yet. `heirs` become its exemplars if it has none left."""
    before, gone = source.batch, {member.id for member in members}
    exemplars = [each for each in source.exemplars if each.id not in gone] or heirs
    change.drop_mails += gone
    change.drop_entries += map(sort_keys.member_entry, members)
    _unindex(change, source, exemplars)
    _post_copies(change, members, before.id, 0)
    if exemplars is heirs:
        _index(change, before.id, heirs)
    return replace(
        before,
        in_window=before.in_window - len(members),
        exemplars=tuple(each.id for each in exemplars),
        excerpted=tuple(each for each in before.excerpted if each not in gone),
        subjects=frequent(before.subjects, fewer=subjects_of(members)),
    )


def given_to(
    change: Change, members: Sequence[Member], source: Batch, target: LoadedBatch, exemplars: list[Member]
) -> Batch:
    """`target` with `members`, which the same change takes from `source`. Its history is as it was."""
    before = target.batch
    moved = [_revised(change, replace(member, batch_id=before.id)) for member in members]
    change.put_mails += moved
    _post_copies(change, moved, before.id, 1)
    unlisted = target.exemplars if before.size < sort_keys.MIN_LISTED_SIZE else []
    change.put_entries += map(sort_keys.member_entry, [*unlisted, *moved])
    ids = trimmed((*before.exemplars, *(each.id for each in exemplars)))
    _unindex(change, target, [each for each in [*target.exemplars, *exemplars] if each.id in ids])
    _index(change, before.id, [each for each in exemplars if each.id in ids])
    in_window = before.in_window + len(members)
    excerpted = (*before.excerpted, *(each.id for each in members if each.id in source.excerpted))
    room = EXCERPTS_PER_BATCH if in_window > 1 else 0
    for mail_id in excerpted[room:]:
        EXCERPTS.drop(change, mail_id)
    subjects = frequent(before.subjects, subjects_of([*unlisted, *members]))
    return replace(before, in_window=in_window, exemplars=ids, excerpted=excerpted[:room], subjects=subjects)


def subjects_of(members: Sequence[Member]) -> list[str]:
    return [each.fingerprint.subject for each in members]


def replace_batch(change: Change, loaded: LoadedBatch, after: Batch) -> None:
    """Takes in the backlog that was read. Mail that joins meanwhile is left for the next writer."""
    before = loaded.stored or loaded.batch
    change.expected_revisions[before.id] = before.revision
    if before.revision:
        change.settled[before.id] = len(loaded.backlog)
    if after.in_window <= 0 or not after.exemplars:
        # Such mail would be left in a batch without exemplars, or in none.
        change.expected_records[backlogs.RECORD + before.id] = loaded.backlog
    if after.in_window or after.pinned:
        change.put_batches.append(replace(after, revision=before.revision + 1))
    else:
        change.drop_batches.append(after.id)
    ranked_before, ranked_after = sort_keys.ranking_entries(before), sort_keys.ranking_entries(after)
    change.drop_entries += ranked_before - ranked_after
    change.put_entries += ranked_after - ranked_before


def _expect(change: Change, member: Member) -> None:
    if member.retry_key:
        change.expected_records[_REVISION + member.id] = b"%d" % member.revision if member.revision else b""


def _revised(change: Change, member: Member) -> Member:
    if not member.retry_key:
        return member
    _expect(change, member)
    change.put_records[_REVISION + member.id] = b"%d" % (member.revision + 1)
    return replace(member, revision=member.revision + 1)


def _post_mail(change: Change, member: Member, keep: int) -> None:
    change.postings += [Posting(key, member.id, keep) for key in index.mail_keys(member)]


def _post_copies(change: Change, members: Sequence[Member], batch_id: bytes, keep: int) -> None:
    """Not of a mail that opened a batch: it is an exemplar, and most often alone."""
    change.postings += [Posting(index.copy_key(each.fingerprint), batch_id, keep) for each in members]


def _index(change: Change, batch_id: bytes, exemplars: list[Member]) -> None:
    change.postings += [Posting(key, batch_id, index.BATCHES_PER_KEY) for key in index.keys_of(exemplars)]


def _unindex(change: Change, loaded: LoadedBatch, exemplars: list[Member]) -> None:
    """Takes the batch out from under the keys that none of its `exemplars` from now on has."""
    staying = {each.id for each in exemplars}
    if retired := [each for each in loaded.exemplars if each.id not in staying]:
        stale = index.keys_of(retired) - index.keys_of(exemplars)
        stale |= index.blocks_of(retired) - index.blocks_of(exemplars)
        change.postings += [Posting(key, loaded.batch.id, 0) for key in stale]
