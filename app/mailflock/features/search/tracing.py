"""Answers "what happened to my mail": a search by recipient or sender, with each fate in plain words."""

from collections import defaultdict
from collections.abc import Sequence
from typing import NamedTuple

from mailflock.engine.batch import LoadedBatch, empty_batch
from mailflock.engine.member import HOLDING_BACK, Member
from mailflock.engine.reasons import in_words
from mailflock.errors import InputError
from mailflock.features.incidents.held_mail import Held, held_records, mail_in
from mailflock.features.incidents.incident import Fated, fates_of
from mailflock.features.search.searching import Search, search
from mailflock.store import sort_keys
from mailflock.store.queries import find_batch
from mailflock.store.stream import Stream
from mailflock.store.tables import Page, entries_under

_DONE = {
    "allow": "It was let through",
    "tag": "It was let through",
    "hold": "It was held",
    "defer": "It was turned away for the time being",
    "reject": "It was refused",
}
# Someone who asks for their mail knows nothing of batches and verdicts.
_STOPPED_BECAUSE = {
    "verdict": "it is like other mail that had been judged unwanted",
    "rule": "the site's rule “{}” stops such mail",
    "account": "the account that sent it had been stopped",
}
_SINCE = {
    None: "It is still in the hold queue.",
    "released": "It has since been released.",
    "deleted": "It has since been deleted from the hold queue.",
    "gone": "It has since left the hold queue in some other way, which the mail server's log shows.",
}
_AFTER = {
    "hold": "What became of it after that is not known here.",
    "defer": "The sender's server was told to try again.",
    "reject": "The sender's server was told so, and will not try again.",
}
_MOST_NAMED = 5


class Traced(NamedTuple):
    stream: str
    fated: Fated
    is_in_window: bool
    story: str
    """It says what was done with the mail, why, and what has become of it since."""


def trace(streams: Sequence[Stream], wanted: Search, limit: int, cursor: bytes | None) -> Page[Traced]:
    """Returns a page, the latest mail first. It may be short and still not be the last."""
    if not (wanted.recipient + wanted.sender + wanted.text).strip():
        raise InputError("say whose mail to trace: give a recipient, a sender or a subject")
    found = search(streams, wanted._replace(with_held=True), limit, cursor, counts=False)
    by_batch, traced = defaultdict[tuple[str, bytes], list[Member]](list), dict[bytes, Traced]()
    for name, member in found.mails:
        by_batch[name, member.batch_id].append(member)
    for (name, batch_id), members in by_batch.items():
        stream = next(each for each in streams if each.name == name)
        loaded = find_batch(stream, batch_id) or empty_batch(stream.now, batch_id)
        held = {mail_in(key): each for key, each in held_records(stream, loaded.ids, members).items()}
        for fated in fates_of(stream, loaded, members):
            member = fated.member
            story = _story(fated, held.get(member.id), loaded)
            traced[member.id] = Traced(name, fated, bool(member.fingerprint.views), story)
    return Page([traced[member.id] for _, member in found.mails], found.cursor)


def oldest_mail(streams: Sequence[Stream]) -> dict[str, float]:
    """Returns when the oldest mail in each stream's window came. Of earlier mail, only holds are known."""
    return {
        stream.name: member.time
        for stream in streams
        for member in stream.mails(
            sort_keys.ids_of(entries_under(stream.window, sort_keys.ARRIVALS, 1).items)
        )
    }


def _story(fated: Fated, held: Held | None, loaded: LoadedBatch) -> str:
    member = fated.member
    is_stopped = member.action in HOLDING_BACK
    kind, _, name = member.reason.partition(":")
    because = (is_stopped and _STOPPED_BECAUSE.get(kind, "").format(name)) or in_words(member.reason)
    told = [_DONE[member.action] + ("." if member.reason == "default" else f", because {because}.")]
    told.append(_SINCE[held.outcome] if held else _AFTER.get(member.action, ""))
    if held and not held.outcome and member.reason == "verdict" and not loaded.holds_back:
        told.append("Mail like it is no longer stopped.")
    if member.former_queue_id and is_stopped:
        told.append(f"It had been accepted before, under the queue id {member.former_queue_id}.")
    if users := sorted(fated.recalled_from):
        more = f" and {len(users) - _MOST_NAMED:,} more" * (len(users) > _MOST_NAMED)
        told.append(f"It was later moved to the Junk folder of {', '.join(users[:_MOST_NAMED])}{more}.")
    elif member.is_flagged and not is_stopped:
        told.append("The spam filter took it for spam, so it may be in Junk.")
    return " ".join(filter(None, told))
