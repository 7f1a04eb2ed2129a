"""Mail that an agent has found, and of which the service has no record."""

from msgspec.structs import replace

from mailflock.engine.member import Member
from mailflock.features.incidents.held_mail import add_held, held_records
from mailflock.store.queries import find_mails, ids_of_batch
from mailflock.store.stream import Stream
from mailflock.store.transaction import Transaction


def list_found(stream: Stream, found: Member) -> None:
    """Lists a mail of the hold queue as held. It does not join the window, where it may once have counted."""
    known = find_mails(stream, found.message_id, found.queue_id)
    member = next((each for each in known if each.queue_id == found.queue_id), found)

    def plan(tx: Transaction) -> None:
        records = held_records(tx, ids_of_batch(tx, member.batch_id), [member]).values()
        if all(each.outcome for each in records):
            add_held(tx, replace(member, server=found.server), found=tx.now)

    stream.transact(plan)


def unknown_recipients(streams: list[Stream], found: Member) -> tuple[str, ...]:
    """Returns those of a delivered mail's recipients for whom no window has that very mail."""
    named = (
        each for stream in streams for each in find_mails(stream, found.message_id, "") if found.message_id
    )
    same = (each for each in named if (each.sender, each.body_digest) == (found.sender, found.body_digest))
    known = {
        name for each in same for address in each.recipients for name in (address, address.partition("@")[0])
    }
    return tuple(each for each in found.recipients if each not in known)
