import pytest

from cross_validation.folds import FOLDS, FoldedStream, held_out_accuracy
from cross_validation.views import GROUPS, without
from made_up import copy, fingerprint
from mailflock.features.models.files import load_model
from mailflock.learning.labelled.streams import LabelledMail
from mailflock.reading.layout import SPANS, VIEWS

MAILS = [LabelledMail(fingerprint(copy(n % 12, n)), f"b{n % 12}", f"f{n % 12 // 2}") for n in range(36)]
STREAM = FoldedStream(MAILS, [False] * len(MAILS))


def test_each_family_is_held_out_whole_and_once():
    for family in {mail.family for mail in MAILS}:
        trained = [sum(mail.family == family for mail in STREAM.training_part(at)) for at in range(FOLDS)]
        assert sorted(trained) == [0, 6, 6]


def test_a_mail_is_scored_only_by_the_model_that_did_not_see_it():
    model, fold = load_model(None), STREAM.folds[0]
    models = [model if at == fold else model.stricter(1000) for at in range(FOLDS)]
    found = held_out_accuracy(STREAM, models)
    assert found.mails == len(MAILS)
    assert 0 < found.caught == pytest.approx(STREAM.folds.count(fold) / len(MAILS))


def test_hiding_a_view_leaves_the_others_and_the_index_keys():
    whole, hidden = MAILS[0].fingerprint, without(("words",), MAILS)[0].fingerprint
    changed = [name for name, span in SPANS.items() if whole.views[span] != hidden.views[span]]
    assert (changed, any(hidden.views[SPANS["words"]]), hidden.keys) == (["words"], False, whole.keys)


def test_every_view_that_compares_content_is_in_a_group():
    grouped = {view for views in GROUPS.values() for view in views}
    assert {view.name for view in VIEWS} - grouped == {"verbatim", "sizes", "flags"}
