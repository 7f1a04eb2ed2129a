"""Which mails a recall may move, and the record of those that it has moved."""

from collections.abc import Sequence
from functools import cache

from mailflock.engine.model import Model
from mailflock.errors import InputError
from mailflock.operations.preview import rivals_of, rulings_on
from mailflock.policy.exemptions import FROM_VERDICTS
from mailflock.window.batch import LoadedBatch
from mailflock.window.edits.taking_back import recalling, restoring
from mailflock.window.member import Member
from mailflock.window.queries import find_mails
from mailflock.window.records.aliases import ids_of_batch
from mailflock.window.records.audit import Author
from mailflock.window.records.recalls import RECALLS, Recalled
from mailflock.window.stream import Stream


def recallable(
    members: Sequence[Member], loaded: LoadedBatch, stream: Stream, model: Model, margin: float
) -> list[Member]:
    """Those that were accepted, that the verdict would reach, and that no spared mail could be taken for."""
    if not loaded.holds_back:
        raise InputError("a recall moves what the verdict reaches; first hold or reject the batch")

    @cache
    def spared_bodies(message_id: str) -> set[tuple[str, int]]:
        named = find_mails(stream.window, message_id, "") if message_id else []
        spared = (
            each for each in named if each.exemption in FROM_VERDICTS or each.batch_id != loaded.batch.id
        )
        return {(each.sender, each.body_digest) for each in spared}

    accepted = [each for each in members if (each.was_accepted or each.former_queue_id) and each.body_digest]
    judged = loaded._replace(exemplars=[])
    rulings = rulings_on(accepted, judged, rivals_of(judged, stream), model, margin)
    return [
        each
        for each, ruling in zip(accepted, rulings, strict=True)
        if ruling.reason == "verdict"
        and (each.sender, each.body_digest) not in spared_bodies(each.message_id)
    ]


def recalled_in(stream: Stream, batch_id: bytes) -> dict[bytes, Recalled]:
    """Also of a batch that has left the window, so that a recall can still be undone."""
    return {
        key: copy
        for each in ids_of_batch(stream, batch_id)
        for key, copy in RECALLS.scan(stream.window, each)
    }


def note_recalled(stream: Stream, batch_id: bytes, copies: Sequence[Recalled], author: Author) -> int:
    """Returns how many are new."""
    ids = ids_of_batch(stream, batch_id)
    noted = {each.key(b"") for each in _noted(stream, ids, copies).values()}
    if new := {each.key(ids[0]): each for each in copies if each.key(b"") not in noted}:
        stream.commit(recalling(ids[0], new, author))
    return len(new)


def note_restored(stream: Stream, batch_id: bytes, copies: Sequence[Recalled], author: Author) -> int:
    """Returns how many had been recalled."""
    ids = ids_of_batch(stream, batch_id)
    if noted := _noted(stream, ids, copies):
        stream.commit(restoring(ids[0], noted, author))
    return len(noted)


def _noted(stream: Stream, ids: list[bytes], copies: Sequence[Recalled]) -> dict[bytes, Recalled]:
    return RECALLS.get_all(stream.window, [copy.key(each) for each in ids for copy in copies])
