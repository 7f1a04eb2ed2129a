"""Holds the kernel against the reference. The tests do so on samples, and this does it on a whole corpus:

PYTHONPATH=scripts:tests .venv/bin/python -m reference.same CORPUS
"""

import sys
from contextlib import suppress
from itertools import pairwise
from pathlib import Path
from random import Random

import numpy as np
import pytest

import mailflock
from mailflock.engine import matching
from mailflock.engine.features import pair_features
from mailflock.errors import InputError
from mailflock.features.models.files import load_model
from mailflock.kernel import native
from mailflock.reading.attachments.readers import EMPTY
from mailflock.reading.blocks import LeftOut
from mailflock.reading.limits import MAX_MAIL_BYTES, MAX_OPENING_CHARS
from mailflock.reading.reading import Sketch, read
from mailflock.reading.text import stand_ins
from reference import scores
from reference.content import remainder_of
from reference.marks import marks_of
from reference.tokens import fingerprint_of
from reference.words import LETTER


def remainder_with_files(mail, body, files, left_out):
    said, attached = (EMPTY, files.all) if left_out.nothing else (files.content, files.without_codes)
    found = remainder_of(mail, body, attached, left_out)
    if not LETTER.search(found.content.text):
        found = stand_ins.with_a_stand_in(mail, body, attached, said, found, left_out)
    return found if said is EMPTY else stand_ins.with_enclosed(found, said)


def sketch_of(mail, body, files, left_out):
    content, blocks, common = remainder_with_files(mail, body, files, left_out)
    text = "" if content.is_sealed else content.text if mail.html else content.lines
    own = b"".join(key for key in dict(blocks) if key not in common)
    return Sketch(fingerprint_of(mail, content, files), own, common, text[:MAX_OPENING_CHARS], tuple(blocks))


def check_reading(reading):
    """Compares the marks, and the sketches as the mail comes and with some of its blocks left out."""
    parts = reading._mail, reading._body, reading._files
    assert reading.marks == marks_of(*parts, reading.returned)
    whole = reading.sketch()
    assert whole == sketch_of(*parts, LeftOut())
    chance, keys = Random(whole.fingerprint.views), [each.key for each in whole.blocks]
    common, quoted, struck = (
        frozenset(each for each in keys if chance.random() < share) for share in (0.3, 0.15, 0.2)
    )
    left_out = LeftOut(common, quoted, struck, nothing=chance.random() < 0.1)
    assert native.read(*parts, reading.returned, left_out)[0] == sketch_of(*parts, left_out)


def check_pair(model, mail, other):
    (features,) = pair_features(mail, [other], model.feature_map.idf)
    assert np.allclose(features, scores.pair_features(mail, other, model.feature_map.idf), rtol=0, atol=1e-5)
    assert model.scores(mail, [other])[0] == pytest.approx(
        scores.score_of(model, features), rel=1e-5, abs=1e-4
    )


def check_choice(model, mail, candidates):
    found, expected = (
        native.best_matches(model, mail, candidates),
        scores.best_matches(model, mail, candidates),
    )
    assert [(each.loaded.batch.id, each.likest) for each in found] == [
        (each.loaded.batch.id, each.likest) for each in expected
    ]
    assert [each[1:3] for each in found] == [pytest.approx(each[1:3]) for each in expected]
    return found


def check_stream(mails):
    """Compares each mail's reading, its score against the one before, and each choice of a batch."""
    model, fingerprints, choices = load_model(None), [], []
    for raw in mails:
        with suppress(InputError):
            (reading := read(raw, MAX_MAIL_BYTES)).open_files()
            check_reading(reading)
            fingerprints.append(reading.sketch().fingerprint)
    for mail, other in pairwise(fingerprints):
        check_pair(model, mail, other)

    class Watched:
        @staticmethod
        def best_matches(*arguments):
            choices.append(len(found := check_choice(*arguments)))
            return found

    with (
        pytest.MonkeyPatch.context() as patch,
        mailflock.Detector(mailflock.Settings(store="memory")) as detector,
    ):
        patch.setattr(matching, "native", Watched)
        for raw in mails:
            with suppress(InputError):
                detector.submit(raw)
    return len(fingerprints), len(choices)


if __name__ == "__main__":
    for listed in sorted(Path(sys.argv[1], "lists").glob("*.txt")):
        read_mails, made_choices = check_stream(
            [Path(each).read_bytes() for each in listed.read_text().splitlines()]
        )
        print(f"{listed.stem}: {read_mails:,} mails and {made_choices:,} choices are the same", flush=True)
