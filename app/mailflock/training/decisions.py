"""The decisions that the decoder faces on a labelled stream, if it got every earlier one right."""

import random
from collections.abc import Iterator
from contextlib import closing
from dataclasses import dataclass

import numpy as np
from msgspec.structs import replace
from numpy.typing import NDArray

from mailflock.decoder import empty_batch
from mailflock.similarity.features import Floats, pair_features
from mailflock.training.streams import LabelledStream
from mailflock.window.index import MAX_CANDIDATES
from mailflock.window.member import ID_BYTES, Member
from mailflock.window.stores import IN_MEMORY, open_store
from mailflock.window.stream import Stream

# A production window is fuller than a training stream, so its candidates are harder. Looking further
# down the votes makes up for some of that, and random batches show what no resemblance looks like.
_VOTED = 2 * MAX_CANDIDATES
_RANDOM = 3


@dataclass(frozen=True, slots=True)
class Decision:
    """One mail, and the batches that it could join."""

    features: Floats
    """A row for each exemplar of each batch."""
    batch_of: NDArray[np.intp]
    """For each row, its batch."""
    members: NDArray[np.intp]
    """For each batch."""
    true_batch: int | None
    """None if the mail is the first of its batch."""


def decisions_in(mails: LabelledStream, idf: Floats, seed: int) -> Iterator[Decision | None]:
    """One for each mail, or None if it had no choice. Runs the service's own index and exemplars."""
    chance = random.Random(seed)
    id_of: dict[str, bytes] = {}
    family_of: dict[bytes, str] = {}
    opened: list[bytes] = []
    with closing(open_store(IN_MEMORY, timeout=1)) as store:
        stream = Stream("training", store.window("training", len(mails)), len(mails))
        for arrival, mail in enumerate(mails):
            member = Member(arrival.to_bytes(ID_BYTES), arrival, 0.0, mail.fingerprint)
            seen = stream.neighbourhood(member, _VOTED)
            near = [each.batch.id for each in seen.candidates] + chance.sample(opened, min(_RANDOM, len(opened)))
            own = [id_of[mail.batch]] if mail.batch in id_of else []
            others = [each for each in dict.fromkeys(near) if family_of[each] != mail.family]
            batches = stream.window.batches(own + others)

            exemplars = [exemplar.fingerprint for each in batches for exemplar in each.exemplars]
            yield (
                Decision(
                    features=pair_features(mail.fingerprint, exemplars, idf),
                    batch_of=np.array([at for at, each in enumerate(batches) for _ in each.exemplars]),
                    members=np.array([each.batch.in_window for each in batches]),
                    true_batch=0 if own else None,
                )
                if batches
                else None
            )

            target = batches[0] if own else empty_batch()
            stream.add(replace(member, batch_id=target.batch.id), target, seen, wary=False)
            if not own:
                id_of[mail.batch], family_of[target.batch.id] = target.batch.id, mail.family
                opened.append(target.batch.id)
