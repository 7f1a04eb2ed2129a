import numpy as np
import pytest

import mailflock
from made_up import mail, partition
from mailflock.engine.clustering.greedy import decode_greedily
from mailflock.engine.clustering.lp import decode_by_lp
from mailflock.features.models.files import load_model
from mailflock.learning.evaluation import bounded_lp, decoders
from mailflock.learning.evaluation.decoders import Decoding
from mailflock.learning.evaluation.mistakes import misses, wrong_joins
from mailflock.learning.evaluation.run import evaluate
from mailflock.learning.synthetic.traffic import traffic
from mailflock.learning.training.options import Decoder, TreeLinkage


def decoding(decoder="indexed", model=None, window=1000, **options):
    return Decoding(Decoder(decoder), load_model(model), window, **options)


def found(result):
    return partition(each.found for each in result.decoded)


def with_subjects(label, *rows):
    return label((mail(Subject=subject), *cells) for subject, *cells in map(str.split, rows))


@pytest.mark.parametrize("decoder", Decoder)
def test_each_decoder_finds_plain_batches_and_follows_strictness(easy, decoder):
    result = evaluate([easy], decoding(decoder), also_at=[-1000, 1000])
    assert found(result) == partition(each.batch for each in easy)
    assert (result.rand_loss, result.normalised_loss, result.dendrogram_purity) == (0, 0, 1)
    assert (result.curve[1000].caught, result.curve[-1000].personal_joined > 0) == (0, True)
    assert result.notes == []


@pytest.mark.parametrize("changed", [{}, {"strictness": 1.5}, {"strictness": -2}, {"window_size": 20}])
def test_the_indexed_decoder_gives_the_batches_of_a_scan(label, changed):
    labels = label((raw, str(batch)) for raw, batch in traffic(200, seed=1))
    settings, paths = mailflock.Settings(**changed), [each.path for each in labels]
    result = evaluate([labels], decoding(window=settings.window_size), settings.strictness)
    assert found(result) == partition(each.batch for each in mailflock.scan(paths, settings))
    assert (found(result) != partition(each.batch for each in mailflock.scan(paths))) == bool(changed)


def test_without_kept_text_subjects_count_for_nothing_as_in_the_service(label, by_subject):
    labels = with_subjects(label, "aaaa x", "aaaa x")
    runs = [evaluate([labels], decoding(model=by_subject), keep_text=keep) for keep in (True, False)]
    assert list(map(found, runs)) == [[0, 0], [0, 1]]


@pytest.mark.parametrize(
    ("linkage", "alpha", "batches"),
    [
        ("single", None, [0, 0, 0]),
        ("average", None, [0, 0, 1]),
        ("complete", None, [0, 0, 1]),
        ("exponential", None, [0, 0, 1]),
        ("exponential", 5, [0, 0, 0]),
    ],
)
def test_the_linkage_decides_whether_a_chain_is_one_batch(label, by_subject, linkage, alpha, batches):
    # The scores are +0.8 and +0.4 along the chain, and -0.8 between its ends.
    labels = with_subjects(label, "aaaaaaaaaa x", "aaaaaaabbb x", "aaabbbbbbb x")
    result = evaluate([labels], decoding("hac", by_subject, linkage=TreeLinkage(linkage), alpha=alpha))
    assert found(result) == batches


def test_losses_and_purity_of_a_worked_example(label, by_subject):
    labels = with_subjects(label, "aaaa x", "aaaa y", "abbb x", "zzzz z")
    result = evaluate([labels], decoding("greedy", by_subject))
    assert (result.rand_loss, result.normalised_loss) == pytest.approx((2 / 6, (2 + 1 / 2 + 1) / 4))
    assert result.dendrogram_purity == pytest.approx(2 / 3)
    assert "without a kind (4)" in result.notes[0]


def test_too_many_mails_for_all_pairs_are_cut_into_sets(easy, monkeypatch):
    monkeypatch.setattr(decoders, "MAX_SET", 10)
    result = evaluate([easy], decoding("greedy"))
    assert (result.accuracy.mails, result.accuracy.repeats, result.accuracy.b3_f1) == (24, 9, 1)
    assert "3 consecutive sets" in result.notes[0]


def test_the_indexed_decoder_takes_a_long_stream_whole_and_builds_a_tree_of_its_end(easy, monkeypatch):
    monkeypatch.setattr(decoders, "MAX_SET", 10)
    monkeypatch.setattr(decoders, "INDEXED_TREE_MAILS", 10)
    result = evaluate([easy], decoding())
    assert (result.accuracy.repeats, result.accuracy.b3_f1, result.dendrogram_purity) == (15, 1, 1)
    assert "last 10 mails" in result.notes[0]


def test_batch_names_mean_nothing_across_streams(easy):
    both = evaluate([easy, easy], decoding()).accuracy
    assert (both.mails, both.repeats, both.personal, both.b3_f1) == (48, 30, 12, 1)


def noisy(seed, size, batches, noise):
    chance = np.random.default_rng(seed)
    planted = chance.integers(batches, size=size)
    upper = np.triu(np.where(planted[:, None] == planted, 1, -1) + chance.normal(0, noise, (size, size)), 1)
    return upper + upper.T, planted


def test_within_its_limit_the_bounded_lp_is_the_lp():
    # Twice over, the trap for the greedy decoder: a strongest pair that the best batches part.
    chain = np.array([[0, 2, -9, -9], [2, 0, 3, -9], [-9, 3, 0, 2], [-9, -9, 2, 0]], float)
    similarity = np.block([[chain, np.full((4, 4), -1)], [np.full((4, 4), -1), chain]])
    batches, notes = bounded_lp.decode_by_bounded_lp(similarity)
    assert partition(batches) == [0, 0, 1, 1, 2, 2, 3, 3] != partition(decode_greedily(similarity))
    assert notes == []


@pytest.mark.parametrize("limit", [3, 20])
def test_no_lp_is_larger_than_the_limit(monkeypatch, limit):
    sizes = []
    monkeypatch.setattr(bounded_lp, "MAX_LP_ITEMS", limit)
    monkeypatch.setattr(
        bounded_lp, "decode_by_lp", lambda each: sizes.append(len(each)) or decode_by_lp(each)
    )
    similarity, planted = noisy(0, 90, 5, 0.5)
    batches, notes = bounded_lp.decode_by_bounded_lp(similarity)
    assert partition(batches) == partition(planted)
    assert sizes == ([] if limit < 5 else [limit])
    assert "the largest of 90 mails" in notes[0]


def test_wrong_joins_are_one_for_each_found_batch_with_personal_mail_first(label, by_subject):
    rows = ["aaaa x x spam"] * 5 + ["aaaa y y spam"] * 3 + ["bbbb p p ham", "bbbc q q ham"]
    labels = with_subjects(label, *rows, "dddd r kin ham", "dddd s kin ham")
    result = evaluate([labels], decoding("greedy", by_subject))
    joins = wrong_joins(result.decoded, result.decoding.model)
    assert [(each.size, each.strangers, each.personal) for each in joins] == [(2, 1, 2), (8, 3, 0)]
    pairs = [(each.pair.earlier.label.batch, each.pair.later.label.batch, each.pair.score) for each in joins]
    assert pairs == [("p", "q", 1), ("x", "y", 2)]


def test_misses_are_one_for_each_labelled_batch_with_the_most_pieces_first(label, by_subject):
    rows = ["mmmm y", "nnnn y", "aaaa x", "bbbb x", "bccc x", "bccc x", "zzzz z", "zzzz z"]
    labels = with_subjects(label, *rows)
    result = evaluate([labels], decoding("greedy", by_subject))
    worst, other = misses(result.decoded, result.decoding.model)
    assert (worst.size, worst.pieces, other.size, other.pieces) == (4, 3, 2, 2)
    assert (worst.pair.earlier.label, worst.pair.later.label, worst.pair.score) == (labels[3], labels[4], -1)
