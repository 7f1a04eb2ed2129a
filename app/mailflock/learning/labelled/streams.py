"""Labelled streams: fingerprints in order of arrival, each with its true batch."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from itertools import chain

import numpy as np

from mailflock.engine.features import WORD_CELLS, Floats, Stack
from mailflock.engine.model import Model
from mailflock.errors import InputError
from mailflock.learning.labelled.label_folder import single_mail
from mailflock.learning.labelled.labels import Label
from mailflock.pipeline.admission import matched
from mailflock.pipeline.context import in_context, learn_from
from mailflock.pipeline.steps import member_of, place
from mailflock.pipeline.submission import Submission
from mailflock.reading.fingerprint import Fingerprint
from mailflock.reading.limits import MAX_MAIL_BYTES
from mailflock.reading.reading import read_in_groups
from mailflock.settings import Settings
from mailflock.store.memory import MemoryWindow
from mailflock.window.arriving.entering import entering, placed
from mailflock.window.stream import Stream


@dataclass(frozen=True, slots=True)
class LabelledMail:
    fingerprint: Fingerprint
    batch: str
    family: str


LabelledStream = Sequence[LabelledMail]


def read_stream(
    labels: Sequence[Label], advance: Callable[[], object], model: Model | None = None
) -> LabelledStream:
    """Common blocks are learned on the way, from the batches that `model` finds or else the true ones."""
    window, settings = Stream("labelled", MemoryWindow(), len(labels)), Settings()
    items = chain.from_iterable(
        read_in_groups(map(_submission, labels), MAX_MAIL_BYTES, window.likely_common)
    )
    stream, id_of = [], dict[str, bytes]()
    for label, item in zip(labels, items, strict=True):
        if isinstance(item, InputError):
            raise InputError(f"{label.row}: {label.path}: {item}")
        sight = in_context(item, member_of(item, settings), window)
        if model:
            placement = place(sight.member, sight.near, matched(sight, window, model)[1])
        else:
            own = window.batches([id_of[label.batch]])[0] if label.batch in id_of else None
            placement = placed(sight.member, sight.near, own, None)
        if change := entering(placement):
            window.commit(change)
        learn_from(sight, placement, window, keep_text=False)
        id_of[label.batch] = placement.batch.id
        stream.append(LabelledMail(sight.reading.fingerprint, label.batch, label.family))
        advance()
    return stream


def _submission(label: Label) -> Submission | InputError:
    try:
        return Submission(single_mail(label.path))
    except InputError as error:
        return error


def inverse_document_frequencies(streams: Sequence[LabelledStream]) -> Floats:
    """Counts one mail of each family, so that a large campaign does not make its own words look common."""
    documents = [
        fingerprint
        for stream in streams
        for fingerprint in {mail.family: mail.fingerprint for mail in stream}.values()
    ]
    frequencies = np.bincount(Stack.of(documents).word_cells().ravel(), minlength=WORD_CELLS)
    # Rare words share cells, so counts below about one in 200 say nothing.
    floor = max(1, len(documents) / 200)
    idf: Floats = np.log((len(documents) + 1) / np.maximum(frequencies, floor)).round(1).astype(np.float32)
    return idf
