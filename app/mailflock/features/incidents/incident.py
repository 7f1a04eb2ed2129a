"""What became of each mail of a batch, and all that is known of the batch for the report on an incident."""

from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, field
from typing import Literal, NamedTuple

from mailflock.engine.batch import LoadedBatch
from mailflock.engine.member import Member, mailbox_of
from mailflock.features.audit.trail import Entry, trail, trail_id
from mailflock.features.corrections.merging import finish_merges
from mailflock.features.incidents.held_mail import HELD, Held, held_records, mail_in
from mailflock.features.incidents.recall import RECALLS, recalled_in
from mailflock.features.incidents.work import WORK, Work, work_on
from mailflock.features.verdicts.across_streams import Campaign
from mailflock.store.queries import batch_named, list_members, member_pages
from mailflock.store.sort_keys import position_of
from mailflock.store.stream import Stream
from mailflock.store.tables import Page

_AUDIT_ENTRIES, _ACCOUNTS = 200, 20

Fate = Literal["delivered", "released", "recalled", "held", "deleted", "deferred", "rejected"]
GOT_IT: tuple[Fate, ...] = ("delivered", "released", "recalled")
_REFUSED: dict[str, Fate] = {"defer": "deferred", "reject": "rejected"}


class Fated(NamedTuple):
    member: Member
    fate: Fate
    """What became of it before any recall."""
    recalled_from: frozenset[str]
    held_id: str = ""
    """It is empty unless the mail is listed as held."""
    work: Sequence[Work] = ()
    held: Held | None = None

    def fate_for(self, recipient: str) -> Fate:
        """Returns the mail's fate for one recipient. A login is the address, or the part before the @."""
        mailbox = mailbox_of(recipient)
        is_recalled = len(self.member.recipients) == 1 or self.recalled_from & {
            mailbox,
            mailbox.partition("@")[0],
        }
        return "recalled" if self.recalled_from and is_recalled else self.fate


def fates_of(stream: Stream, loaded: LoadedBatch, members: Sequence[Member]) -> Iterator[Fated]:
    records = held_records(stream, loaded.ids, [each for each in members if each.action == "hold"])
    held = {mail_in(key): (key, each) for key, each in records.items()}
    with_recalls = [each for each in loaded.ids if RECALLS.count(stream, each)]
    with_work = [each for each in loaded.ids if WORK.count(stream, each)]
    for member in members:
        key, record = held.get(member.id, (b"", None))
        fate = _fate_of(record) if member.action == "hold" else _REFUSED.get(member.action, "delivered")
        users = (copy.user for each in with_recalls for _, copy in RECALLS.scan(stream, each + member.id))
        work = list(work_on(stream, with_work, member.id).values())
        yield Fated(member, fate, frozenset(users), key.hex() if fate == "held" else "", work, record)


def receipts_of(
    stream: Stream, loaded: LoadedBatch, limit: int, cursor: bytes | None
) -> Page[tuple[Fated, str]]:
    """Returns a page of mails, each once for each recipient, or with "" if it has none.

    A cursor has the number of recipients that earlier pages had of its first mail, and then the mail before.
    """
    skipped, after = (int.from_bytes(cursor[:4]), cursor[4:]) if cursor else (0, b"")
    rows, page = list[tuple[Fated, str]](), list_members(stream, loaded, limit, after)
    for each in fates_of(stream, loaded, page.items):
        rest, room = (each.member.recipients or ("",))[skipped:], limit - len(rows)
        rows += [(each, recipient) for recipient in rest[:room]]
        if len(rest) > room:
            return Page(rows, (skipped + room).to_bytes(4) + after)
        skipped, after = 0, position_of(each.member)
    return Page(rows, page.cursor and bytes(4) + after)


def _fate_of(held: Held | None) -> Fate:
    # One that left the hold queue in another way may well have been delivered.
    return "held" if not held or not held.outcome else "deleted" if held.outcome == "deleted" else "released"


@dataclass(slots=True)
class Incident:
    """It counts the mails in the window, and those of which a record of a hold or a recall is left."""

    loaded: LoadedBatch
    trail: list[Entry]
    recalled: int
    recalled_copies: int
    related: list[tuple[Stream, LoadedBatch]]
    """The same campaign in other streams."""
    fates: Counter[Fate] = field(default_factory=Counter)
    """Each mail has one, which is what became of it before any recall."""
    recipients: Counter[str] = field(default_factory=Counter)
    """It counts only those who got the mail."""
    senders: Counter[str] = field(default_factory=Counter)
    accounts: Counter[str] = field(default_factory=Counter)
    client_addresses: Counter[str] = field(default_factory=Counter)
    subjects: Counter[str] = field(default_factory=Counter)
    link_domains: Counter[str] = field(default_factory=Counter)
    file_hashes: Counter[str] = field(default_factory=Counter)


def incident_of(campaign: Campaign) -> Incident:
    finish_merges(campaign.stream)
    stream, loaded = campaign.stream, batch_named(campaign.stream, campaign.batch_id)
    copies = recalled_in(stream, loaded.batch.id).values()
    recalled, counted = {each.mail_id for each in copies}, set[bytes]()
    found = Incident(loaded, [], len(recalled), len(copies), campaign.related())
    for members in member_pages(stream, loaded):
        for member, fate, *_ in fates_of(stream, loaded, members):
            # A copy in a mailbox shows that the mail got there, whatever became of a later try.
            fate = "delivered" if member.id in recalled and fate not in GOT_IT else fate
            found.fates[fate] += 1
            counted.add(member.id)
            _count(found.recipients, member.recipients if fate in GOT_IT else ())
            _count(found.senders, (member.sender, member.mail_from))
            _count(found.accounts, [member.user])
            _count(found.client_addresses, [member.client_address])
            _count(found.subjects, [member.subject])
            _count(found.link_domains, member.link_domains)
            _count(found.file_hashes, map(bytes.hex, member.files))
    for key, held in (each for batch_id in loaded.ids for each in HELD.scan(stream, batch_id)):
        if mail_in(key) not in counted:
            counted.add(mail_in(key))
            found.fates[fate := _fate_of(held)] += 1
            _count(found.recipients, held.recipients if fate in GOT_IT else ())
    found.fates["delivered"] += len(recalled - counted)
    ids = [*loaded.ids, *(trail_id(user) for user, _ in found.accounts.most_common(_ACCOUNTS))]
    found.trail = trail(stream, ids, _AUDIT_ENTRIES, None).items[::-1]
    # The batch knows some of mail that has left the window. At least one mail had each.
    found.link_domains.update(each for each in loaded.batch.link_domains if each not in found.link_domains)
    return found


def _count(counts: Counter[str], values: Iterable[str]) -> None:
    counts.update(filter(None, dict.fromkeys(values)))
