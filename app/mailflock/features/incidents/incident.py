"""What became of each mail of a batch, and all that is known of the batch for the report on an incident."""

from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, field
from typing import Literal, NamedTuple

from mailflock.engine.batch import LoadedBatch
from mailflock.engine.member import Member, mailbox_of
from mailflock.features.audit.trail import Entry, trail, trail_id
from mailflock.features.corrections.merging import finish_merges
from mailflock.features.incidents.held_mail import held_records
from mailflock.features.incidents.recall import RECALLS, recalled_in
from mailflock.features.verdicts.across_streams import Campaign
from mailflock.store.queries import batch_named, member_pages
from mailflock.store.stream import Stream

_AUDIT_ENTRIES, _ACCOUNTS = 200, 20

Fate = Literal["delivered", "released", "recalled", "held", "deleted", "deferred", "rejected"]
GOT_IT: tuple[Fate, ...] = ("delivered", "released", "recalled")
_REFUSED: dict[str, Fate] = {"defer": "deferred", "reject": "rejected"}


class Fated(NamedTuple):
    member: Member
    fate: Fate
    """What became of it before any recall."""
    recalled_from: frozenset[str]

    def fate_for(self, recipient: str) -> Fate:
        """Returns the mail's fate for one recipient. A login is the address, or the part before the @."""
        mailbox = mailbox_of(recipient)
        is_recalled = len(self.member.recipients) == 1 or self.recalled_from & {
            mailbox,
            mailbox.partition("@")[0],
        }
        return "recalled" if self.recalled_from and is_recalled else self.fate


def fates_of(stream: Stream, loaded: LoadedBatch, members: Sequence[Member]) -> Iterator[Fated]:
    held = held_records(stream, loaded, [each for each in members if each.action == "hold"])
    with_recalls = [each for each in loaded.ids if RECALLS.page(stream, each, 1, None).items]
    for member in members:
        fate = _REFUSED.get(member.action, "delivered")
        if member.action == "hold":
            outcome = held[member.id].outcome if member.id in held else None
            # One that left the hold queue in another way may well have been delivered.
            fate = "held" if not outcome else "deleted" if outcome == "deleted" else "released"
        users = (copy.user for each in with_recalls for _, copy in RECALLS.scan(stream, each + member.id))
        yield Fated(member, fate, frozenset(users))


@dataclass(slots=True)
class Incident:
    """Each count is of mails, and of those that are still in the window."""

    loaded: LoadedBatch
    trail: list[Entry]
    recalled_copies: int
    related: list[tuple[Stream, LoadedBatch]]
    """The same campaign in other streams."""
    fates: Counter[Fate] = field(default_factory=Counter)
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
    found = Incident(loaded, [], len(recalled_in(stream, loaded.batch.id)), campaign.related())
    for members in member_pages(stream, loaded):
        for member, fate, recalled_from in fates_of(stream, loaded, members):
            found.fates[fate] += 1
            found.fates["recalled"] += bool(recalled_from)
            _count(found.recipients, member.recipients if fate in GOT_IT else ())
            _count(found.senders, (member.sender, member.mail_from))
            _count(found.accounts, [member.user])
            _count(found.client_addresses, [member.client_address])
            _count(found.subjects, [member.subject])
            _count(found.link_domains, member.link_domains)
            _count(found.file_hashes, map(bytes.hex, member.files))
    ids = [*loaded.ids, *(trail_id(user) for user, _ in found.accounts.most_common(_ACCOUNTS))]
    found.trail = trail(stream, ids, _AUDIT_ENTRIES, None).items[::-1]
    # The batch knows some of mail that has left the window.
    found.link_domains.update(each for each in loaded.batch.link_domains if each not in found.link_domains)
    return found


def _count(counts: Counter[str], values: Iterable[str]) -> None:
    counts.update(filter(None, dict.fromkeys(values)))
