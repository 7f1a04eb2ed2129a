"""The queue ids of a batch, for `postsuper`."""

from mailflock.engine.ids import SAFE_QUEUE_ID
from mailflock.engine.model import Model
from mailflock.engine.pin import Verdict
from mailflock.features.corrections.merging import finish_merges
from mailflock.features.incidents.held_mail import HELD
from mailflock.features.verdicts.preview import Rehearsal
from mailflock.store.queries import all_members, batch_named, find_batch, ids_of_batch
from mailflock.store.stream import Stream


def queue_ids(
    stream: Stream,
    batch_id: bytes,
    server: str | None,
    model: Model,
    margin: float,
    *,
    with_spared: bool = False,
) -> list[str]:
    """Returns the ids of held mail, and of accepted mail that the verdict, or else a hold, would reach."""
    finish_merges(stream)
    records = [held for each in ids_of_batch(stream, batch_id) for _, held in HELD.scan(stream, each)]
    found = [(held.queue_id, held.server) for held in records if not held.outcome]
    if loaded := find_batch(stream, batch_id) if records else batch_named(stream, batch_id):
        if loaded.holds_back:
            rehearsal = Rehearsal.of(loaded, stream, model, margin)
        else:
            rehearsal = Rehearsal.under(Verdict("hold", loaded.now, ""), loaded, stream, model, margin)
        for member in all_members(stream, loaded):
            ids = list(filter(None, (member.former_queue_id, member.queue_id if member.was_accepted else "")))
            if ids and (with_spared or member.action == "hold" or rehearsal.is_reached(member)):
                found += [(each, member.server) for each in ids]
    wanted = (each for each, queue in found if server is None or queue.lower() == server.lower())
    return list(dict.fromkeys(filter(SAFE_QUEUE_ID.fullmatch, wanted)))
