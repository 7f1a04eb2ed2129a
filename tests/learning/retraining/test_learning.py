from dataclasses import replace
from itertools import pairwise

import numpy as np
import pytest

from made_up import copy, fingerprint, note
from mailflock.engine.features import FEATURES
from mailflock.engine.member import Member
from mailflock.errors import InputError
from mailflock.features.corrections.corrections import Correction
from mailflock.features.models.files import load_model
from mailflock.learning.labelled.streams import LabelledMail
from mailflock.learning.retraining.candidate import origin_of, retrained
from mailflock.learning.retraining.comparison import Comparison, Mistakes, objections_to
from mailflock.learning.retraining.examples import scores_of
from mailflock.learning.retraining.lessons import from_corrections
from mailflock.learning.retraining.regression_set import SHIPPED, RegressionSet
from mailflock.learning.synthetic.traffic import traffic
from retraining_study.close_calls import regression_set
from retraining_study.trial import MOST_CORRECTIONS, Trial

MODEL, REGRESSION = load_model(None), RegressionSet.load()


def correction(kind, time, mails, others=()):
    sides = [
        tuple(Member(b"", at, 0.0, fingerprint(raw)) for at, raw in enumerate(side))
        for side in (mails, others)
    ]
    return Correction(kind, time, "test", "", b"", b"", *sides)


def candidate(corrections, model=MODEL, **options):
    return retrained(model, from_corrections(corrections, model), [], REGRESSION, **options)


def merges(count):
    return [correction("merge", at + 1, [copy(at, 0)], [copy(at, 1)]) for at in range(count)]


def test_a_later_correction_outranks_the_one_that_it_contradicts():
    stray, batch = [copy("a", 0)], [copy("a", 1), copy("a", 2)]
    for first, last in (("merge", "split"), ("split", "merge")):
        given = [correction(last, 2, stray, batch[:1]), correction(first, 1, stray, batch)]
        (lesson,) = from_corrections(given, MODEL)
        assert [each.together for each in lesson.examples] == [last == "merge"]


def test_a_repeated_correction_counts_once_and_an_impossible_one_not_at_all():
    twice = [correction("confirm", time, [copy("a", 0), copy("a", 1)]) for time in (1, 2)]
    from_itself = correction("split", 3, [note(1)], [note(1)])
    assert [each.time for each in from_corrections([*twice, from_itself], MODEL)] == [2]


def test_corrections_teach_mail_that_they_never_named():
    pairs = [(fingerprint(copy(at, 0)), [fingerprint(copy(at, 1))]) for at in range(20)]
    timid = MODEL.stricter(max(MODEL.scores(*pair)[0] for pair in pairs) + 0.01)
    found = candidate(merges(10), timid)
    held_out = found.comparisons[0]
    assert held_out.new.missed < held_out.old.missed == 10
    assert any(found.model.scores(*pair)[0] > 0 for pair in pairs[10:])
    assert found.model.feature_map is timid.feature_map


def test_corrections_that_the_model_agrees_with_change_nothing():
    found = candidate(merges(5), strictness=-0.5)
    assert found.objections == []
    assert found.model.weights == pytest.approx(MODEL.weights, abs=1e-5)


def test_ten_senseless_corrections_do_not_undo_what_the_model_knew():
    found = candidate([correction("merge", at + 1, [note(at)], [copy(at, 0)]) for at in range(10)])
    old, new = (scores_of(REGRESSION.tests, each) > 0 for each in (MODEL, found.model))
    assert not np.allclose(found.model.weights, MODEL.weights, atol=1e-3)
    assert np.mean(old == new) > 0.95


def test_corrections_are_not_trained_on_again_without_new_ones():
    learned = candidate(merges(3)).model
    with pytest.raises(InputError, match=r"found 1 besides the 3 .* make 2 more"):
        candidate(merges(4), learned)
    assert candidate(merges(6), learned).comparisons[0].together == 3


@pytest.mark.parametrize(("strictness", "objection"), [(-1, "wrongly joins"), (1, "misses")])
def test_a_model_that_loses_on_the_regression_set_is_worse(strictness, objection):
    (found,) = Comparison.regression(REGRESSION.tests, MODEL, MODEL.stricter(strictness), MODEL).objections
    assert objection in found


@pytest.mark.parametrize(
    ("held_out", "regression", "passes"),
    [
        ((3, 5), (29, 51), False),
        ((3, 5), (27, 40), False),
        ((4, 4), (26, 50), False),
        ((3, 5), (26, 50), True),
        ((3, 5), (25, 50), True),
        ((3, 4), (29, 51), True),
    ],
)
def test_a_loss_has_to_buy_a_gain_on_what_was_held_out(held_out, regression, passes):
    objections = objections_to(
        [Comparison("Held-out corrections", 20, 20, Mistakes(3, 5), Mistakes(*held_out), ())],
        Comparison("Regression set", 1000, 818, Mistakes(26, 50), Mistakes(*regression), ()),
    )
    assert ["no gain" in each for each in objections] == ([] if passes else [True])


@pytest.mark.parametrize("step", [-0.02, 0.02])
def test_small_losses_do_not_pile_up(step):
    def objections(old, new, origin):
        return Comparison.regression(REGRESSION.tests, old, new, origin).objections

    models = (MODEL.stricter(step * at) for at in range(50))
    old, new = next(pair for pair in pairwise(models) if objections(*pair, MODEL))
    assert objections(MODEL, new, MODEL)
    assert not objections(MODEL, old, MODEL)
    assert not objections(old, new, old)
    assert not objections(new, new, MODEL), "a forced model may be followed by one that is no worse"


def test_a_retrained_file_in_the_settings_is_not_where_losses_are_counted_from():
    own = MODEL.stricter(1)
    assert origin_of(own) is own
    assert np.array_equal(origin_of(candidate(merges(3), own).model).weights, MODEL.weights)


def test_more_mistakes_on_held_out_examples_are_worse():
    tests = REGRESSION.tests
    assert Comparison.held_out("x", tests, MODEL, -scores_of(tests, MODEL)).objections
    assert not Comparison.held_out("x", tests, MODEL, scores_of(tests, MODEL)).objections


def test_the_shipped_regression_set_is_small_and_fits_the_default_model():
    hint = "run scripts/make-regression-set"
    assert SHIPPED.stat().st_size < 300_000
    with np.load(SHIPPED) as file:
        assert set(MODEL.feature_map.features) <= set(file["names"].tolist()), hint
    assert (
        sum(Comparison.regression(REGRESSION.tests, MODEL, MODEL, MODEL).old) < len(REGRESSION.tests) / 10
    ), hint


def test_the_regression_set_outlives_new_and_reordered_features(tmp_path):
    with np.load(SHIPPED) as file:
        arrays = dict(file)
    np.savez(tmp_path / "old.npz", **arrays | {name: arrays[name][:0:-1] for name in ("names", "columns")})
    expected = np.concatenate([each.features for each in REGRESSION.tests])
    expected[:, FEATURES.index(arrays["names"][0])] = 0
    found = RegressionSet.load(tmp_path / "old.npz").tests
    assert np.array_equal(np.concatenate([each.features for each in found]), expected)


def test_the_experiments_operator_goes_by_the_first_half_alone():
    mails = [LabelledMail(fingerprint(raw), str(batch), str(batch)) for raw, batch in traffic(160, seed=5)]
    trial = Trial(mails, MODEL.stricter(1.5), regression_set([mails], MODEL))
    named = {each.fingerprint for c in trial.corrections for each in c.mails + c.others}
    assert 0 < len(trial.corrections) <= MOST_CORRECTIONS
    assert named <= {each.fingerprint for each in mails[:80]}
    after = replace(trial, regression=REGRESSION).candidate().model
    assert (
        trial.second_half(after, corrected=True).missed
        < trial.second_half(trial.model, corrected=False).missed
    )
