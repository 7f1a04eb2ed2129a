"""Which held or recalled mail may go back to its recipients when an operator names a whole batch.

While a verdict stands, that is the mail which it no longer reaches. Without one it is all, unless the mail is
of several kinds or has evidence against it. Then it is only the mail that has something in its favour.
"""

from collections import defaultdict
from collections.abc import Mapping, Sequence

from mailflock.engine.batch import MAX_EXEMPLARS
from mailflock.engine.comparing import is_like
from mailflock.engine.ids import ID_BYTES
from mailflock.engine.judging import judged_by_pin
from mailflock.engine.member import Member
from mailflock.engine.model import Model
from mailflock.engine.reach import Judged, reaches
from mailflock.features.audit.trail import trail
from mailflock.features.evidence.reports import REPORTS
from mailflock.features.incidents.held_mail import HELD, Held, also_held, mail_in
from mailflock.features.incidents.recall import Recalled
from mailflock.features.verdicts.doubts import kinds_of
from mailflock.store.queries import find_batch, ids_of_batch
from mailflock.store.stream import Stream

# Mail is compared with so many of the batch's first and last records.
_SAMPLE = 200
# Mail that was held for these reasons is stopped only while a verdict or the evidence says so.
_ENDS_WITH_A_VERDICT = ("verdict", "shared")


def why_held_stays(
    stream: Stream, records: Mapping[bytes, Held], model: Model, streams: Sequence[Stream] = ()
) -> dict[bytes, str]:
    """Returns, by its key, why each record stays held. Those that may be released are left out.

    A mail to several customers also stays for any other of the `streams` that stops it.
    """
    shared = {key: held for key, held in records.items() if held.is_shared}
    found = why_others_keep(shared, [each for each in streams if each is not stream], model)
    by_batch = defaultdict[bytes, dict[bytes, Member | None]](dict)
    for key, held in records.items():
        by_batch[key[:ID_BYTES]][key] = held.mail or _in_window(stream, mail_in(key))
    for batch_id, mails in by_batch.items():
        # Released mail counts too, or a second release would see only one kind, and free it.
        others = [
            held.mail
            for each in ids_of_batch(stream, batch_id)
            for descending in (False, True)
            for _, held in HELD.page(stream, each, _SAMPLE, descending=descending).items
            if held.mail and held.outcome != "deleted"
        ]
        found |= _why_stays(stream, batch_id, mails, others, model)
    return found


def why_others_keep(
    records: Mapping[bytes, Held], others: Sequence[Stream], model: Model
) -> dict[bytes, str]:
    """Returns the reason for each record whose mail one of these streams lists too, and would not release."""
    kept = set[bytes]()
    for other in others:
        theirs = {key: also_held(other, held) for key, held in records.items()}
        listed = {key: held for each in theirs.values() for key, held in each.items()}
        stopped = {key for key, held in listed.items() if held.reason not in _ENDS_WITH_A_VERDICT}
        stopped.update(why_held_stays(other, listed, model))
        kept.update(key for key, each in theirs.items() if not stopped.isdisjoint(each))
    return dict.fromkeys(kept, "it is also to another customer, whose stream stops it")


def why_recalled_stays(
    stream: Stream, batch_id: bytes, copies: Mapping[bytes, Recalled], model: Model
) -> dict[bytes, str]:
    """Returns, by its key, why each copy stays in Junk. Those that may be moved back are left out."""
    mails = {key: copy.mail or _in_window(stream, copy.mail_id) for key, copy in copies.items()}
    # A copy that was moved back leaves no record, so its kind is looked for among the batch's mails.
    loaded = find_batch(stream, batch_id)
    return _why_stays(stream, batch_id, mails, loaded.exemplars + loaded.pinned if loaded else [], model)


def _why_stays(
    stream: Stream,
    batch_id: bytes,
    mails: Mapping[bytes, Member | None],
    others: Sequence[Member],
    model: Model,
) -> dict[bytes, str]:
    loaded = find_batch(stream, batch_id)
    if loaded and loaded.holds_back:
        judged = judged_by_pin(loaded)
        reached = (key for key, mail in mails.items() if not mail or reaches(mail, judged, model))
        return dict.fromkeys(reached, "the batch's verdict still reaches it")

    known = {each.id: each for each in (*others, *filter(None, mails.values()))}
    reported = {
        report.mail_id
        for each in ids_of_batch(stream, batch_id)
        for _, report in REPORTS.page(stream, each, _SAMPLE).items
        if report.kind == "spam" and not report.is_taste
    }
    accused = [each for each in known.values() if each.id in reported or each.is_flagged or each.is_trapped]
    accused += stream.mails(list(reported - {b"", *known}))
    # What was delivered beside the held mail shows that too.
    spared = (
        [each for each in loaded.exemplars + loaded.pinned if each.standing.is_familiar] if loaded else []
    )
    if accused or reported or (loaded and (loaded.batch.evidence.flagged or loaded.batch.evidence.traps)):
        why = "the batch has evidence of spam against it"
    elif len(kinds_of([*known.values(), *spared])) > 1 and not _was_only_split_out(stream, batch_id):
        why = "the batch has mail of several kinds, and one may be a scam"
    else:
        return {}
    judged = Judged([accused[-MAX_EXEMPLARS:]], loaded.pin.cleared if loaded and loaded.pin else ())
    return {key: why for key, mail in mails.items() if not mail or not _looks_honest(mail, judged, model)}


def _was_only_split_out(stream: Stream, batch_id: bytes) -> bool:
    """Says whether an operator has picked a batch's mails out of another, and has never judged them."""
    entries = trail(stream, [batch_id], _SAMPLE).items
    is_split_out = any(each.event == "split" and each.other_batch_id == batch_id for each in entries)
    return is_split_out and not any(each.after for each in entries)


def _looks_honest(mail: Member, accused: Judged, model: Model) -> bool:
    is_vouched_for = mail.standing.is_familiar or any(is_like(mail, each) for each in accused.cleared)
    return is_vouched_for and not reaches(mail, accused, model)


def _in_window(stream: Stream, mail_id: bytes) -> Member | None:
    """Returns the mail of a record that has no copy of it, as after an upgrade."""
    return next(iter(stream.mails([mail_id])), None)
