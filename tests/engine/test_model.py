import json

import pytest

from made_up import copy, fingerprint, mail, note, picture
from mailflock.errors import InputError
from mailflock.features.models.files import DEFAULT_MODEL, load_model, save_model

MAIL, TWIN, STRANGER = map(fingerprint, (copy(1, 1), copy(1, 2), note(1)))


def edited(folder, **fields):
    path = folder / "model.json"
    path.write_text(json.dumps(json.loads(DEFAULT_MODEL.read_bytes()) | fields))
    return path


def ladder(leaves, first=0):
    """A tree whose output is the subjects' likeness in hundredths, up to its last leaf."""
    if first == leaves - 1:
        return first
    return ["subject.edit_similarity", (first + 0.5) / 100, first, ladder(leaves, first + 1)]


def test_every_leaf_of_the_largest_tree_can_be_reached(tmp_path):
    model = load_model(edited(tmp_path, features=[], trees=[[2, ladder(64)], [1, 0.5]], constant=0))
    subject, *others = (fingerprint(mail("Hi", Subject=("a" * n).ljust(100, "b"))) for n in (100, *range(70)))
    assert model.scores(subject, others).tolist() == [2 * min(n, 63) + 0.5 for n in range(70)]


def test_the_default_model_tells_a_twin_from_a_stranger():
    twin, stranger = load_model(None).scores(MAIL, [TWIN, STRANGER])
    assert twin > 0 > stranger


def test_saving_a_loaded_model_gives_the_same_file(tmp_path):
    save_model(load_model(None), tmp_path / "model.json")
    assert (tmp_path / "model.json").read_bytes() == DEFAULT_MODEL.read_bytes()


def test_a_model_is_the_same_after_a_tool_has_sorted_its_keys(tmp_path):
    path = tmp_path / "model.json"
    path.write_text(json.dumps(json.loads(DEFAULT_MODEL.read_bytes()), sort_keys=True, indent=4))
    assert load_model(path).scores(MAIL, [TWIN]) == load_model(None).scores(MAIL, [TWIN])


def test_a_model_uses_only_the_features_that_it_names(tmp_path):
    model = load_model(edited(tmp_path, features=[["sender.jaccard", 3]], trees=[], constant=-1))
    assert model.scores(MAIL, [TWIN, STRANGER]).tolist() == [2, -1]


@pytest.mark.parametrize(
    ("fields", "cause"),
    [
        ({"format": "other"}, "its format is 'other'"),
        ({"version": 99}, "format version 99"),
        ({"features": [["horoscope", 1]]}, "feature 'horoscope'"),
        ({"hidden": [{"weight": 1, "bias": 0, "inputs": [1]}]}, "hidden unit 0 has"),
        ({"trees": [[1, ["horoscope", 0, 1, 2]]]}, "feature 'horoscope'"),
        ({"trees": [[1, ["words.tfidf", 0, 1]]]}, "trees"),
        ({"trees": [[1, ladder(65)]]}, "tree 0 has more than 64 leaves"),
        ({"trees": [[1, 1]] * 5000}, "trees"),
        ({"constant": "high"}, "constant"),
        ({"constant": 1e30}, "constant"),
        ({"constant": float("nan")}, "malformed"),
        ({"idf": [1]}, "idf"),
    ],
)
def test_a_bad_model_is_refused_with_the_cause(tmp_path, fields, cause):
    with pytest.raises(InputError, match=f"model.json is not a usable model: .*{cause}"):
        load_model(edited(tmp_path, **fields))


def test_a_missing_model_is_named(tmp_path):
    with pytest.raises(InputError, match=r"none\.json: No such file"):
        load_model(tmp_path / "none.json")


@pytest.mark.parametrize(
    "raw",
    [note(1), note(2, In_Reply_To="<1@example.org>", Subject="Re: plans"), mail("Hi", attachment=picture(1))],
    ids=["note", "reply", "picture"],
)
def test_any_mail_belongs_with_its_own_copy(raw):
    assert load_model(None).scores(fingerprint(raw), [fingerprint(raw)]) > 0
