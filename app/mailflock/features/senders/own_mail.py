"""Knowing the site's own mail when it comes back as a bounce."""

from mailflock.engine.member import Member, message_id_in
from mailflock.reading.reading import Reading
from mailflock.store.queries import find_mails
from mailflock.store.stream import Stream


def is_bounce_of_own_mail(member: Member, reading: Reading, streams: list[Stream]) -> bool:
    """Says whether a mail returns or answers one that its only recipient has really sent from this site."""
    named = message_id_in(reading.returned.message_id if reading.returned else reading.head.in_reply_to)
    if not named or len(member.recipients) != 1:
        return False
    sent = (each for stream in streams for each in find_mails(stream, named, ""))
    return any(each.is_outbound and member.recipients[0] in (each.mail_from, each.sender) for each in sent)
