"""Each trainer with each decoder (Figures 1 to 3), and the decoders' times (Table 2)."""

from collections.abc import Sequence
from time import process_time

import numpy as np

from mailflock.engine.clustering.loss import normalised_set_loss
from mailflock.learning.training.methods import Fit
from mailflock.learning.training.options import Options
from mailflock.learning.training.sampling import labelled_set
from mailflock.learning.training.solvers.sets import LabelledSet, joined_pairs, square
from replication.contenders import DECODERS, TRAINERS
from replication.mail_sets import SET_SIZE, Split, at_random
from replication.results import Key, Results

SIZES = (SET_SIZE, SET_SIZE // 2)
TIMED_SIZES = (25, 50, 100, 200)
MATRIX = "similarity matrix"


def run(split: Split, seed: int, results: Results) -> None:
    for size in SIZES:
        training, test = split.sets(split.training, size), split.sets(split.test, size)
        for trainer, train in TRAINERS.items():
            started = process_time()
            fit = train(training, Options().c_for(sum(map(len, training))))
            results.add(("training seconds", size, trainer), process_time() - started)
            scored = [_scored(each, fit) for each in test]
            for key in scored[0]:
                results.add((key[0], size, trainer, *key[1:]), float(np.mean([each[key] for each in scored])))
            if (size, trainer) == (SET_SIZE, "ssvm-sequential"):
                _time_decoders(split, fit, np.random.default_rng(seed), results)


def _scored(labelled: LabelledSet, fit: Fit) -> dict[Key, float]:
    scores = labelled.scores(fit.weights)
    figures: dict[Key, float] = {
        ("wrong pairs", MATRIX): _wrong_pairs(labelled, scores > 0),
        ("open triangles",): _open_triangles(square(scores) > 0),
    }
    for decoder, decode in DECODERS.items():
        found = decode(square(scores), fit.linkage)
        figures["loss", decoder] = len(labelled) * normalised_set_loss(
            labelled.batches, found, labelled.families
        )
        figures["wrong pairs", decoder] = _wrong_pairs(labelled, joined_pairs(found) > 0)
    return figures


def _wrong_pairs(labelled: LabelledSet, joined: np.ndarray) -> float:
    return float((np.where(joined, 1, -1) * labelled.signs < 0).sum())


def _open_triangles(positive: np.ndarray) -> float:
    """Counts the triples with exactly two positive pairs, which no clustering can satisfy."""
    paths = positive.astype(np.float64) @ positive
    return float(np.triu(paths * ~positive, 1).sum())


def _time_decoders(split: Split, fit: Fit, chance: np.random.Generator, results: Results) -> None:
    for size in TIMED_SIZES:
        windows: Sequence[LabelledSet] = [
            labelled_set(at_random(stream, size, chance), split.feature_map)
            for stream in split.held_out
            if len(stream) >= size
        ]
        for similarity in (each.similarity(fit.weights) for each in windows):
            for decoder, decode in DECODERS.items():
                started = process_time()
                decode(similarity, fit.linkage)
                results.add(("decoding seconds", size, decoder), process_time() - started)
