"""The queue ids of a batch, for `postsuper`."""

import re

from mailflock.policy.exemptions import FROM_VERDICTS
from mailflock.window.queries import all_members
from mailflock.window.records.aliases import batch_named, find_batch
from mailflock.window.records.held import HELD, held_under
from mailflock.window.stream import Stream

# A client can post any text as a queue id. To postsuper, ALL means the whole queue.
SAFE_QUEUE_ID = re.compile(r"(?!ALL$)[A-Za-z0-9]+")


def queue_ids(
    stream: Stream, batch_id: bytes, server: str | None, *, only_held: bool = False, with_spared: bool = False
) -> list[str]:
    """Of the members that the mail server accepted, but for those that the policy spares."""
    loaded = find_batch(stream, batch_id)
    ids = held_under(loaded) if loaded else [batch_id]
    records = [held for each in ids for _, held in HELD.scan(stream.window, each)]
    found = [(held.queue_id, held.server) for held in records if not held.outcome]
    if not records and not loaded:
        loaded = batch_named(stream, batch_id)
    if loaded and not only_held:
        for member in all_members(stream.window, loaded):
            if with_spared or not (member.exemption in FROM_VERDICTS or member.reason.startswith("weak:")):
                found.append((member.former_queue_id, member.server))
                found += [(member.queue_id, member.server)] * member.was_accepted
    wanted = (each for each, queue in found if server is None or queue.lower() == server.lower())
    return list(dict.fromkeys(filter(SAFE_QUEUE_ID.fullmatch, wanted)))
