"""The default model on real mail."""

from pathlib import Path

import pytest

from benchmarks.corpus import Corpus, decoded_by_reference, scanned
from benchmarks.gateways import GATEWAYS
from made_up import partition
from mailflock.engine.clustering.accuracy import accuracy
from mailflock.learning.evaluation.run import truths_of


@pytest.fixture(scope="module")
def labelled(corpus):
    return Corpus(corpus)


@pytest.fixture(scope="module")
def batches(labelled):
    return scanned(labelled.paths("dev-trec"))


def test_batches_are_found_and_personal_mail_is_left_alone(labelled, batches):
    found = labelled.accuracy("dev-trec", batches)
    assert found.b3_f1 >= 0.982
    assert found.caught >= 0.98
    assert found.personal_joined <= 0.01


def test_reworded_spam_is_caught_among_patches_and_replies(labelled):
    found = labelled.accuracy("dev-list-2022", scanned(labelled.paths("dev-list-2022")))
    assert found.b3_f1 >= 0.99
    # Two people sent the same one-line patch, and a bug report has the log that its patch quotes.
    assert round(found.personal_joined * found.personal) <= 3


def test_every_real_mail_belongs_with_its_own_copy(labelled):
    batches = scanned(path for path in labelled.paths("dev-list-2022")[:300] for _ in range(2))
    assert batches[::2] == batches[1::2]


def test_a_late_copy_finds_a_batch_whose_exemplars_have_moved_on(labelled):
    paths = labelled.paths("train-trec")[:3000]
    batches = scanned(paths * 2)
    # A few had joined only by a footer, which has become common since.
    assert len(set(batches[len(paths) :]) - set(batches[: len(paths)])) <= 5


def test_the_index_loses_next_to_nothing_against_comparing_all_pairs(labelled, batches):
    truths, paths = truths_of(labelled.labels("dev-trec"))[:1200], labelled.paths("dev-trec")[:1200]
    reference = accuracy(truths, decoded_by_reference(paths))
    assert accuracy(truths, batches[:1200]).b3_f1 >= reference.b3_f1 - 0.005


def test_the_service_finds_the_same_batches_as_a_scan(labelled, shared_service, store_kind):
    service, paths = shared_service(store_kind), labelled.paths("dev-trec")[:1000]
    posted = [service.submit(Path(path).read_bytes())["batch_id"] for path in paths]
    assert partition(posted) == partition(scanned(paths))


def test_peoples_replies_stay_apart_also_behind_a_gateway(labelled, tmp_path):
    paths = []
    for number, raw in enumerate(labelled.mails("dev-people")[:1000]):
        paths.append(path := tmp_path / f"{number}.eml")
        path.write_bytes(GATEWAYS["German"].passed(raw))
    assert len(set(scanned(paths))) >= 995
