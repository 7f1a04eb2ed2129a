"""The decisions that the decoder faces on a labelled stream, if it got every earlier one right."""

import random
from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from mailflock.engine.batch import LoadedBatch, fingerprint_in
from mailflock.engine.decide import place
from mailflock.engine.features import Floats, pair_features
from mailflock.engine.ids import ID_BYTES
from mailflock.engine.member import Member
from mailflock.learning.labelled.streams import LabelledStream
from mailflock.reading.fingerprint import Fingerprint
from mailflock.store.look_up import Breadth, look_up
from mailflock.store.members import enter
from mailflock.store.memory import MemoryWindow
from mailflock.store.stream import Stream
from mailflock.store.transaction import Transaction

# A production window is fuller than a training stream, so its candidates are harder. Looking further
# down the votes makes up for some of that, and random batches show what no resemblance looks like.
_BREADTH = Breadth(batches=16, least_share=0)
_RANDOM = 3
_BATCHES_PER_COPY = 5


@dataclass(frozen=True, slots=True)
class Decision:
    """Holds one mail, and the batches that it could join."""

    features: Floats
    """A row for each exemplar of each batch."""
    batch_of: NDArray[np.intp]
    """For each row, its batch."""
    members: NDArray[np.intp]
    """For each batch."""
    true_batch: int | None
    """None if the mail is the first of its batch."""


def decisions_in(mails: LabelledStream, idf: Floats, seed: int) -> Iterator[Decision]:
    """Yields a decision for each mail that had a choice, by the service's own index and exemplars."""
    chance = random.Random(seed)
    id_of: dict[str, bytes] = {}
    family_of: dict[bytes, str] = {}
    opened: list[bytes] = []
    stream = Stream("training", MemoryWindow(), len(mails))
    for arrival, mail in enumerate(mails):
        member = Member(arrival.to_bytes(ID_BYTES), arrival, 0.0, mail.fingerprint)
        seen = look_up(tx := Transaction(stream), member, breadth=_BREADTH)
        near = [each.batch.id for each in seen.candidates] + chance.sample(opened, min(_RANDOM, len(opened)))
        own = [id_of[mail.batch]] if mail.batch in id_of else []
        others = [each for each in dict.fromkeys(near) if family_of[each] != mail.family]
        batches = tx.batches(own + others)

        if batches:
            yield _decision(mail.fingerprint, batches, idf, true_batch=0 if own else None)

        enter(tx, placed := place(member, seen, batches[0] if own else None), seen.postings)
        tx.commit()
        if not own:
            id_of[mail.batch], family_of[placed.member.batch_id] = placed.member.batch_id, mail.family
            opened.append(placed.member.batch_id)


def copies_in(mails: LabelledStream, idf: Floats) -> Iterator[Decision]:
    """Yields decisions in which a mail meets its own copy. Labels rarely show that for replies and notes."""
    for mail in list({mail.batch: mail for mail in mails}.values())[::_BATCHES_PER_COPY]:
        features = pair_features(mail.fingerprint, [mail.fingerprint], idf)
        yield Decision(features, np.zeros(1, np.intp), np.ones(1, np.intp), true_batch=0)


def _decision(mail: Fingerprint, batches: list[LoadedBatch], idf: Floats, true_batch: int | None) -> Decision:
    exemplars = [fingerprint_in(each) for loaded in batches for each in loaded.exemplars]
    batch_of = np.repeat(np.arange(len(batches)), [len(each.exemplars) for each in batches])
    members = np.array([each.batch.in_window for each in batches])
    return Decision(pair_features(mail, exemplars, idf), batch_of, members, true_batch)
