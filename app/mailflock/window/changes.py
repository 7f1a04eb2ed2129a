"""What has to be written when a mail enters the window or leaves it. No I/O."""

from collections.abc import Mapping, Sequence

from msgspec.structs import replace

from mailflock.window import index, orders
from mailflock.window.batch import EARLY_EXEMPLARS, Batch, LoadedBatch
from mailflock.window.interface import Change, Posting
from mailflock.window.member import Member


def entering(member: Member, target: LoadedBatch, postings: Mapping[bytes, bytes]) -> Change:
    """`member` joins `target`, which may be empty and new. `postings` are those under the mail's keys."""
    before = target.batch
    as_exemplar = before.size < EARLY_EXEMPLARS or index.is_novel(member, before.id, postings)
    after = before.joined_by(member, as_exemplar=as_exemplar)
    change = Change(put_mails=[member], put_entries=[orders.arrival_entry(member)])
    _replace_batch(change, before, after)

    if after.size >= orders.MIN_LISTED_SIZE:
        unlisted = target.exemplars if before.size < orders.MIN_LISTED_SIZE else []
        change.put_entries += map(orders.member_entry, [*unlisted, member])
    change.postings += [Posting(key, member.id, index.MAILS_PER_KEY) for key in index.mail_keys(member)]
    if as_exemplar:
        change.postings += [
            Posting(key, after.id, index.BATCHES_PER_KEY)
            for key in member.fingerprint.keys
            if not postings[key].startswith(after.id)
        ]
        _unindex(change, target, [*(each for each in target.exemplars if each.id in after.exemplars), member])
    return change


def add_leaving(change: Change, members: Sequence[Member], source: LoadedBatch, heirs: list[Member]) -> None:
    """`members` leave `source`. `heirs` become its exemplars if it would have none left."""
    gone = {member.id for member in members}
    exemplars = [each for each in source.exemplars if each.id not in gone] or heirs
    before = source.batch
    after = replace(
        before,
        revision=before.revision + 1,
        in_window=before.in_window - len(members),
        exemplars=tuple(each.id for each in exemplars),
    )
    _replace_batch(change, before, after)

    for member in members:
        change.drop_mails.append(member.id)
        change.drop_entries += [orders.arrival_entry(member), orders.member_entry(member)]
        change.postings += [Posting(key, member.id, 0) for key in index.mail_keys(member)]
    _unindex(change, source, exemplars)
    if exemplars is heirs:
        change.postings += [Posting(key, after.id, index.BATCHES_PER_KEY) for key in index.keys_of(heirs)]


def _replace_batch(change: Change, before: Batch, after: Batch) -> None:
    change.expected_revisions[before.id] = before.revision
    if after.in_window:
        change.put_batches.append(after)
    else:
        change.drop_batches.append(after.id)
    ranked_before, ranked_after = orders.ranking_entries(before), orders.ranking_entries(after)
    change.drop_entries += ranked_before - ranked_after
    change.put_entries += ranked_after - ranked_before


def _unindex(change: Change, loaded: LoadedBatch, exemplars: list[Member]) -> None:
    """Takes the batch out from under the keys that none of its `exemplars` from now on has."""
    staying = {each.id for each in exemplars}
    if retired := [each for each in loaded.exemplars if each.id not in staying]:
        stale = index.keys_of(retired) - index.keys_of(exemplars)
        change.postings += [Posting(key, loaded.batch.id, 0) for key in stale]
