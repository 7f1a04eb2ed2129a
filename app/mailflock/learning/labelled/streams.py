"""Labelled streams: fingerprints in order of arrival, each with its true batch."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass

import numpy as np

from mailflock.engine.decide import Policy, decide, place, sketched
from mailflock.engine.features import WORD_CELLS, Floats, Stack
from mailflock.engine.model import Model
from mailflock.errors import InputError
from mailflock.features.common_blocks.learning import learn_blocks
from mailflock.learning.labelled.label_folder import single_mail
from mailflock.learning.labelled.labels import Label
from mailflock.reading.fingerprint import Fingerprint
from mailflock.reading.limits import MAX_MAIL_BYTES
from mailflock.reading.reading import read
from mailflock.settings import Settings
from mailflock.store.look_up import look_up
from mailflock.store.members import enter
from mailflock.store.memory import MemoryWindow
from mailflock.store.queries import find_batch
from mailflock.store.stream import Stream
from mailflock.store.submission import Submission, member_of
from mailflock.store.transaction import Transaction


@dataclass(frozen=True, slots=True)
class LabelledMail:
    fingerprint: Fingerprint
    batch: str
    family: str


LabelledStream = Sequence[LabelledMail]


def read_stream(
    labels: Sequence[Label], advance: Callable[[], object], model: Model | None = None
) -> LabelledStream:
    """Reads labelled mail. Common blocks are learned on the way, from `model`'s batches or the true ones."""
    stream, settings = Stream("labelled", MemoryWindow(), len(labels)), Settings()
    mails, id_of = [], dict[str, bytes]()
    for label in labels:
        try:
            (reading := read(single_mail(label.path), MAX_MAIL_BYTES)).open_files()
            member = member_of(Submission(b""), reading, reading.sketch(stream.guess), settings, stream.now)
        except InputError as error:
            raise InputError(f"{label.row}: {label.path}: {error}") from error
        nearby = look_up(tx := Transaction(stream), member, reading)
        member = sketched(member, nearby.sketch) if nearby.sketch else member
        if model:
            decision = decide(member, nearby, model, Policy())
        else:
            decision = place(member, nearby, find_batch(tx, id_of.get(label.batch)))._replace(
                sketch=nearby.sketch
            )
        enter(tx, decision, nearby.postings)
        learn_blocks(tx, decision, nearby.postings, keep_text=False)
        tx.commit()
        id_of[label.batch] = decision.member.batch_id
        mails.append(LabelledMail(member.fingerprint, label.batch, label.family))
        advance()
    return mails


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
