"""Taking mails out of a batch, into a new one."""

from collections import Counter
from collections.abc import Sequence
from typing import NamedTuple

from msgspec.structs import replace

from mailflock.engine.batch import (
    MAX_EXEMPLARS,
    Batch,
    LoadedBatch,
    empty_batch,
    id_in,
    join_of,
)
from mailflock.engine.comparing import is_like, most_varied
from mailflock.engine.ids import public_id
from mailflock.engine.member import Member
from mailflock.engine.pin import Pin
from mailflock.errors import InputError
from mailflock.features.audit.idempotency import change_once
from mailflock.features.audit.trail import Author, Entry, splits_of
from mailflock.features.corrections.corrections import add_correction
from mailflock.features.corrections.merging import finish_merges
from mailflock.features.evidence.reports import REPORTS, evidence_in, move_reports
from mailflock.features.incidents.held_mail import move_held
from mailflock.features.incidents.recall import move_recalls
from mailflock.features.incidents.work import move_work
from mailflock.features.verdicts.following import Followers, note_followers
from mailflock.features.verdicts.preview import CHECKED
from mailflock.features.verdicts.undoing import end_step
from mailflock.features.verdicts.verdicts import end_if_unfounded
from mailflock.reading.limits import MAX_LINK_DOMAINS
from mailflock.settings.policy import Rule
from mailflock.store.members import EXCERPTS, move
from mailflock.store.queries import list_members
from mailflock.store.stream import Stream
from mailflock.store.tables import Source
from mailflock.store.transaction import Transaction

# A split is one commit, which has to stay short.
MAX_SPLIT = 200
# Up to this size, the counts of what stays are made anew. Above it, its distinct senders may be too many.
_MOST_RECOUNTED = 1000
# If more of the mails that stay are like those that leave, nothing sets those apart.
_MOST_LIKE = 0.9


class Wanted(NamedTuple):
    """The split that an operator asks for."""

    batch_id: bytes
    mail_ids: Sequence[bytes]
    with_like: bool = False


def split(
    stream: Stream, wanted: Wanted, author: Author, rules: Sequence[Rule] = (), followers: Followers = ()
) -> Entry:
    """Splits a batch, and returns the audit entry, which has the correction's key and the new batch's id."""

    def plan(tx: Transaction, source: LoadedBatch) -> Entry:
        leaving, staying = sides_of(tx, source, wanted)
        left_pin, made_pin = pins_after(source, leaving, staying)
        left, made = move(tx, leaving, source, empty_batch(tx.now), exemplars=MAX_EXEMPLARS)
        left, made_id = _recounted(tx, source, left, leaving), made.batch.id
        gone = set(map(id_in, leaving))
        reports = {key: each for key, each in REPORTS.scan(tx, source.batch.id) if each.mail_id in gone}
        move_reports(tx, reports, made_id)
        reported = evidence_in(reports.values())
        left = left.with_counts(evidence=left.batch.evidence.less(reported))
        witnesses = {who: each for who, each in source.batch.witnesses.items() if each.mail_id in gone}
        made = made._replace(
            batch=replace(made.batch, evidence=reported, witnesses=witnesses).counting(_history(leaving))
        )
        left = left.with_counts(witnesses=dict(source.batch.witnesses.items() - witnesses.items()))
        tx.put_batch(left := _with_own_links(tx, left).with_pin(left_pin))
        tx.put_batch(_with_own_links(tx, made).with_pin(made_pin))
        for member in leaving:
            move_held(tx, member, source, made_id)
            move_recalls(tx, member, source, made_id)
            move_work(tx, member, source, made_id)
        key = add_correction(tx, "split", author, (made_id, leaving), (source.batch.id, left_pin.members))
        entry = author.sign(tx, "split", source.batch.id, other_batch_id=made_id, correction=key)
        note_followers(tx, entry, followers)
        end_step(tx, left)
        end_if_unfounded(tx, left, rules)
        return entry

    finish_merges(stream)
    return change_once(stream, author, [wanted.batch_id], plan)


def sides_of(source: Source, loaded: LoadedBatch, wanted: Wanted) -> tuple[list[Member], list[Member]]:
    """Returns the mails that leave, in order of arrival, and the latest of those that stay."""
    named = {each.id: each for each in source.mails(wanted.mail_ids) if each.batch_id == loaded.batch.id}
    for mail_id in wanted.mail_ids:
        if mail_id not in named:
            raise InputError(f"the window has no mail {public_id(source.name, mail_id)!r} in this batch")
    if len(named) == loaded.batch.in_window and all(each.id in named for each in loaded.pinned):
        raise InputError("these are all the mails of the batch; leave at least one in it")
    latest = list_members(source, loaded, CHECKED + len(named), descending=True).items
    staying = [each for each in latest if each.id not in named][:CHECKED]
    like = like_those(list(named.values()), staying) if wanted.with_like else []
    if len(named) + len(like) > MAX_SPLIT:
        raise InputError(f"with the like mails these are more than {MAX_SPLIT}; split out some of them first")
    leaving = sorted([*named.values(), *like], key=lambda each: each.arrival)
    return leaving, [each for each in staying if each not in like]


def like_those(leaving: list[Member], staying: list[Member]) -> list[Member]:
    """Returns the mails that would stay, although they have what sets the leaving ones apart."""
    like = [each for each in staying if any(is_like(each, other) for other in leaving[-MAX_EXEMPLARS:])]
    return like if len(like) <= _MOST_LIKE * len(staying) else []


def pins_after(source: LoadedBatch, leaving: list[Member], staying: list[Member]) -> tuple[Pin, Pin]:
    """Returns the pins of the batch that stays, with any verdict, and of the new batch.

    Later mail goes to the side that has mail like it, so the side that stays is frozen in all its variety.
    """
    gone = set(map(id_in, leaving))
    varied = [staying[at] for at in most_varied(staying, MAX_EXEMPLARS)]
    frozen = {each.id: each for each in source.exemplars + varied if each.id not in gone}
    pin = (source.pin or Pin()).without(lambda each: each.id in gone).including(frozen.values())
    return replace(pin, corrected=True), Pin(corrected=True).including(leaving[-MAX_EXEMPLARS:])


def split_of(member: Member, loaded: LoadedBatch, stream: Stream) -> Entry | None:
    """Returns the split that put a mail into its batch, as far as the audit trail still says."""
    pin, batch_id = loaded.pin, loaded.batch.id
    if not pin or not pin.corrected:
        return None
    # A merge may have brought other mails that are older than the split. The first group is the split's own.
    if pin.merged and not any(each.id == member.id for group in pin.groups[:1] for each in group):
        return None
    for entry in splits_of(stream, batch_id):
        if entry.other_batch_id == batch_id and member.arrival / 1e6 < entry.time:
            return entry
    return None


def _history(members: Sequence[Member]) -> Batch:
    return Batch(b"").joined_by(map(join_of, members))


def _with_own_links(tx: Transaction, loaded: LoadedBatch) -> LoadedBatch:
    """Returns the batch with only its excerpts' link domains, as any other may be the other side's."""
    excerpts = EXCERPTS.get_all(tx, loaded.batch.excerpted).values()
    domains = dict.fromkeys(domain for each in excerpts for domain in each.link_domains)
    return loaded.with_counts(link_domains=tuple(domains)[:MAX_LINK_DOMAINS])


def _recounted(tx: Transaction, source: LoadedBatch, left: LoadedBatch, gone: list[Member]) -> LoadedBatch:
    """Returns a batch without the history of the mails that have left it. Their reports still count."""
    batch = left.batch
    if source.batch.size == source.batch.in_window <= _MOST_RECOUNTED and batch.in_window > 0:
        members = list_members(tx, source, _MOST_RECOUNTED).items
        # Any more have joined since the batch was read, and its backlog counts those.
        staying = [each for each in members if each.batch_id == batch.id][: batch.in_window]
        if len(staying) == batch.in_window:
            reports = batch.evidence._replace(flagged=0, traps=0, familiar=0)
            blank = replace(
                batch.without_history(),
                evidence=reports,
                is_overruled=batch.is_overruled,
                tallies=batch.tallies,
            )
            return left._replace(batch=blank.counting(_history(staying)))
    taken = _history(gone)
    return left.with_counts(
        size=batch.size - taken.size,
        recipients=batch.recipients - taken.recipients,
        minutes=dict(Counter(batch.minutes) - Counter(taken.minutes)) or batch.minutes,
        evidence=batch.evidence.less(taken.evidence),
    )
