import re
from operator import attrgetter

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from made_up import copy, mail, note, picture
from mailflock.engine.ids import stored_id
from mailflock.features.corrections.merging import merge
from mailflock.features.corrections.splitting import Wanted, split
from mailflock.features.explanations import agreement
from mailflock.features.explanations.evidence import _PART_OF, evidence_for
from mailflock.features.explanations.membership import explain
from mailflock.features.explanations.template import Piece, pieces_of, template_of
from mailflock.features.models.files import load_model
from mailflock.reading.layout import SKETCHES
from mailflock.reading.reading import read
from mailflock.settings import Settings
from mailflock.store.members import EXCERPTS
from mailflock.store.queries import batch_named
from mailflock.store.submission import Submission, member_of
from windows import OPERATOR

MODEL = load_model(None)
RICH = mail(
    "See this", html="<p style='color:red'>See <a href='https://a.example/x'>this</a>", attachment=picture(1)
)


def member(raw, **settings):
    (reading := read(raw, len(raw))).open_files()
    return member_of(Submission(raw), reading, reading.sketch(), Settings(**settings), 0)


def findings(one, other):
    return {each.part: each.finding for each in evidence_for(one, other, MODEL)}


def shown(pieces):
    return "".join(piece.text or f"<{'|'.join(piece.examples)}>" for piece in pieces)


@pytest.mark.parametrize(
    "pair", [(copy(1, 1), copy(1, 2)), (note(1), note(2)), (RICH, RICH), (RICH, note(1))]
)
def test_the_weights_add_up_to_the_score_and_every_view_has_a_name(pair):
    one, other = map(member, pair)
    evidence = evidence_for(one, other, MODEL.stricter(0.5))
    assert np.isclose(
        sum(each.weight for each in evidence),
        MODEL.scores(one.fingerprint, [other.fingerprint])[0] - 0.5,
        atol=0.08,
    )
    assert {view.name.partition(".")[0] for view in SKETCHES} <= _PART_OF.keys()


def test_shared_wording_is_the_evidence_for_copies_and_not_for_strangers():
    def wording(one, other):
        return next(
            each for each in evidence_for(member(one), member(other), MODEL) if each.part == "Wording"
        )

    copies, strangers = wording(copy(1, 1), copy(1, 2)), wording(copy(1, 1), copy(2, 2))
    assert re.fullmatch(r"\d\d of \d\d sampled words agree", copies.finding)
    assert (copies.is_alike, strangers.is_alike) == (True, False)
    assert copies.weight > max(1, strangers.weight + 1)


def test_a_mail_is_explained_by_an_earlier_member_and_the_runner_up(open_detector):
    detector = open_detector()
    other, first, second, lone = map(detector.submit, (copy(2, 1), copy(1, 1), copy(1, 2), note(1)))
    stream = detector.stream("default")
    joined, alone = (
        explain(m, stream, MODEL) for m in stream.mails([stored_id(second.mail_id), stored_id(lone.mail_id)])
    )
    assert (joined.batch.mail_id, joined.runner_up.batch_id) == (first.mail_id, other.batch_id)
    assert joined.batch.batch_score == pytest.approx(second.score, abs=0.01)
    assert joined.runner_up.batch_score < 0
    assert alone.batch is None
    assert alone.summary.startswith("It is alone")


@pytest.mark.parametrize(
    ("texts", "template"),
    [
        (
            ["Dear Ann, your order 12 is here.", "Dear Bo Li, your order 7 is here."],
            "Dear <Ann|Bo Li>, your order <12|7> is here.",
        ),
        (["Parcel waiting", "Parcel waiting now"], "Parcel waiting<|now>"),
        (["one a two", "three a four"], "<one a two|three a four>"),
        (["您的订单甲已经发货请查收", "您的订单乙已经发货请查收"], "您的订单<甲|乙>已经发货请查收"),
        (["odd", "Parcel 1 is waiting", "Parcel 2 is waiting"], "Parcel <1|2> is waiting"),
        (["Only\n\none"], "Only\n\none"),
        ([], ""),
    ],
)
def test_fixed_text_is_what_all_have_and_the_rest_is_slots(texts, template):
    assert shown(pieces_of(texts)) == template


@given(
    st.lists(
        st.lists(st.sampled_from(["alpha", "beta", "gamma", "x", "\n", ","])).map(" ".join),
        min_size=1,
        max_size=2,
    )
)
def test_each_text_holds_the_fixed_pieces_in_order(texts):
    for text in ("".join(each.split()) for each in texts):
        for piece in pieces_of(texts):
            _, found, text = text.partition("".join(piece.text.split())) if piece.text else ("", "slot", text)
            assert found


def test_text_is_kept_of_a_few_joiners_only_and_goes_with_them(open_detector):
    detector = open_detector(window_size=12)
    stream, first = detector.stream("default"), detector.submit(copy(1, 0))
    detector.submit(note(0))
    assert list(EXCERPTS.scan(stream)) == []
    for number in range(1, 10):
        detector.submit(copy(1, number))
    template = template_of(batch_named(stream, stored_id(first.batch_id)), stream)
    assert (template.samples, template.text[0]) == (6, Piece("Dear "))
    assert len(template.text[1].examples) == 4
    for number in range(1, 13):
        detector.submit(note(number))
    assert list(EXCERPTS.scan(stream)) == []


@pytest.mark.parametrize("setting", ["keep_text", "keep_excerpts"])
def test_no_text_is_kept_if_a_setting_says_so(open_detector, setting):
    detector = open_detector(**{setting: False})
    assert [detector.submit(copy(1, number)).batch_size for number in range(2)] == [1, 2]
    assert list(EXCERPTS.scan(detector.stream("default"))) == []


def test_only_what_is_the_same_is_called_so():
    one, other = (
        member(copy(1, at, From=f"Parcel Service <a{at}@b.example>", Subject=f"Parcel {at}")) for at in (1, 2)
    )
    assert agreement.subject(one, other).words.startswith("different; ")
    assert agreement.exactly("sender_name", attrgetter("sender_name"))(one, other) == ("the same", True)
    assert agreement.exactly("sender", attrgetter("sender"))(one, other) == ("different", False)
    codes = (member(copy(1, 1, Subject=f"Your code is {code}")) for code in (481516, 234299))
    assert agreement.subject(*codes).words == "the same as far as it is shown"


@pytest.mark.parametrize("settings", [{}, {"keep_text": False}])
def test_a_subject_that_only_has_the_same_length_is_no_evidence(settings):
    one, other = (member(copy(1, 1, Subject=each), **settings) for each in ("Spring sale", "Autumn lull"))
    assert not agreement.subject(one, other).is_alike
    assert "length of the subject" in agreement.sizes(one, other).words


def test_two_mails_of_one_file_are_not_said_to_have_one_sender():
    one, other = (member(mail("", attachment=b"one file", From=f"{at}@b.example")) for at in "ab")
    assert agreement.copy(one, other).is_alike
    assert [each for each in findings(one, other).values() if "same sender" in each] == []


def test_only_a_mail_that_was_split_out_is_said_to_be(open_detector):
    detector = open_detector()
    stream, merged = detector.stream("default"), detector.submit(copy(2, 0))
    stayed, _, taken = (detector.submit(copy(1, number)) for number in range(3))
    made = split(
        stream, Wanted(stored_id(taken.batch_id), [stored_id(taken.mail_id)]), OPERATOR
    ).other_batch_id
    later = detector.submit(copy(1, 2, Message_ID="<later@example.org>"))
    assert stored_id(later.batch_id) == made

    def said_to_be():
        members = stream.mails([stored_id(each.mail_id) for each in (taken, stayed, later, merged)])
        return [f"out of batch {stayed.batch_id}" in explain(each, stream, MODEL).summary for each in members]

    assert said_to_be() == [True, False, False, False]
    merge(stream, stored_id(merged.batch_id), made, OPERATOR)
    assert said_to_be() == [True, False, False, False]


def test_an_explanation_has_the_score_and_the_match_of_the_arrival_whatever_came_later(shared_service):
    service = shared_service(window_size=4)
    first, second = (service.submit(copy(1, number)) for number in range(2))
    path = f"/v1/mails/{second['mail_id']}/explanation"
    assert service.read(path)["batch"]["mail_id"] == first["mail_id"]
    for number in range(3):
        service.submit(note(number))
    found = service.read(path)
    assert (found["arrival_score"], found["matched_mail_id"]) == (second["score"], first["mail_id"])
    assert found["summary"] == f"It joined with a score of {second['score']:+.2f}."


def test_a_batch_is_named_after_most_of_its_mail(service):
    for at, subject in enumerate(["Early bird"] * 3 + ["Spring sale"] * 9):
        batch = service.submit(copy(1, 0, Subject=subject, Message_ID=f"<{at}@example.org>"))["batch_id"]
    assert service.read(f"/v1/batches/{batch}")["subject"] == "Spring sale"
