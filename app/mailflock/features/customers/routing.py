"""Whose stream an address belongs to, and what becomes of a mail that goes to several customers."""

from collections.abc import Iterable, Sequence

from msgspec.structs import replace

from mailflock.engine.member import HOLDING_BACK, Action, Member, addressee_keys, bare, mailbox_of
from mailflock.reading.envelope import Envelope
from mailflock.reading.reading import Reading
from mailflock.settings import Settings
from mailflock.settings.names import in_ascii
from mailflock.store.stream import Stream


def stream_of(address: str, settings: Settings) -> str:
    """Returns the stream of the customer with the nearest domain above an address, or else the host's own."""
    domain, streams = mailbox_of(address).rpartition("@")[2], settings.streams_by_domain
    domain = in_ascii(domain) or domain
    while domain and domain not in streams:
        domain = domain.partition(".")[2]
    return streams.get(domain, settings.milter_stream)


def is_anothers(address: str, stream: str, settings: Settings) -> bool:
    """Says whether a stream is a customer's, and an address is another customer's."""
    return stream in settings.customer_streams and stream_of(address, settings) in (
        settings.customer_streams - {stream}
    )


def domains_of(stream: str, settings: Settings) -> dict[str, bool]:
    """Returns a customer's domains as true, and those below them that are another customer's as false."""
    streams = settings.streams_by_domain
    own = [domain for domain in streams if streams[domain] == stream]
    below = tuple(f".{each}" for each in own)
    return {domain: domain in own for domain in streams if f".{domain}".endswith(below)}


def by_stream(recipients: Iterable[str], settings: Settings) -> dict[str, tuple[str, ...]]:
    found: dict[str, list[str]] = {}
    for each in recipients:
        found.setdefault(stream_of(each, settings), []).append(each)
    return {name: tuple(own) for name, own in found.items()}


def as_shown_in(
    stream: str, member: Member, reading: Reading, whole: Envelope, settings: Settings, *, is_shared: bool
) -> Member:
    """Returns a mail's record without the addresses in its To and Cc that are another stream's."""
    others = set(reading.head.addressees).difference(bare(each).lower() for each in whole.recipients)
    own = sorted(each for each in others if stream_of(each, settings) in (stream, settings.milter_stream))
    return replace(member, other_addressees=addressee_keys(own), is_shared=is_shared)


def common_action(actions: Sequence[Action]) -> Action:
    """Returns the one action for a mail whose streams ask for these.

    If they differ, it is held. Delivering it would let a spammer escape by adding a recipient, and refusing
    it would let one customer turn away another's mail.
    """
    if set(actions).isdisjoint(HOLDING_BACK):
        return "tag"
    return actions[0] if len(set(actions)) == 1 else "hold"


def open_to_reporter(streams: Sequence[Stream], reporter: str, settings: Settings) -> Sequence[Stream]:
    """Returns the streams in which a user's report may be filed, as a report shows who got the mail."""
    others = settings.customer_streams - {stream_of(reporter, settings)}
    return [each for each in streams if each.name not in others or "@" not in reporter]
