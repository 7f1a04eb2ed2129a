"""All that is known of one batch, for the report on an incident."""

from collections import Counter
from collections.abc import Iterable
from dataclasses import dataclass, field

from mailflock.operations.covering import Cover
from mailflock.operations.incidents.fates import GOT_IT, Fate, fates_of
from mailflock.operations.incidents.recall import recalled_in
from mailflock.window.batch import LoadedBatch
from mailflock.window.queries import member_pages
from mailflock.window.records import audit
from mailflock.window.records.aliases import batch_named
from mailflock.window.records.held import held_under
from mailflock.window.stream import Stream

_AUDIT_ENTRIES, _ACCOUNTS = 200, 20


@dataclass(slots=True)
class Incident:
    """Of the mails that are still in the window. Each count is of mails."""

    loaded: LoadedBatch
    trail: list[audit.Entry]
    recalled_copies: int
    related: list[tuple[Stream, LoadedBatch]]
    """The same campaign in other streams."""
    fates: Counter[Fate] = field(default_factory=Counter)
    recipients: Counter[str] = field(default_factory=Counter)
    """Those who got it."""
    senders: Counter[str] = field(default_factory=Counter)
    accounts: Counter[str] = field(default_factory=Counter)
    client_addresses: Counter[str] = field(default_factory=Counter)
    subjects: Counter[str] = field(default_factory=Counter)
    link_domains: Counter[str] = field(default_factory=Counter)
    file_hashes: Counter[str] = field(default_factory=Counter)


def incident_of(cover: Cover) -> Incident:
    stream, loaded = cover.stream, batch_named(cover.stream, cover.batch_id)
    found = Incident(loaded, [], len(recalled_in(stream, loaded.batch.id)), cover.related())
    for members in member_pages(stream.window, loaded):
        for member, fate, recalled_from in fates_of(stream.window, loaded, members):
            found.fates[fate] += 1
            found.fates["recalled"] += bool(recalled_from)
            _count(found.recipients, member.recipients if fate in GOT_IT else ())
            _count(found.senders, (member.sender, member.mail_from))
            _count(found.accounts, [member.user])
            _count(found.client_addresses, [member.client_address])
            _count(found.subjects, [member.subject])
            _count(found.link_domains, member.link_domains)
            _count(found.file_hashes, map(bytes.hex, member.files))
    ids = [*held_under(loaded), *(audit.trail_id(user) for user, _ in found.accounts.most_common(_ACCOUNTS))]
    found.trail = audit.trail(stream.window, ids, _AUDIT_ENTRIES, None).items[::-1]
    # Of mail that has left the window, or that an earlier version stored without its domains.
    found.link_domains.update(each for each in loaded.batch.link_domains if each not in found.link_domains)
    return found


def _count(counts: Counter[str], values: Iterable[str]) -> None:
    counts.update(filter(None, dict.fromkeys(values)))
