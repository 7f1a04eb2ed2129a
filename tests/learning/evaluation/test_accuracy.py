from itertools import combinations
from statistics import fmean, harmonic_mean

import pytest
from hypothesis import given
from hypothesis import strategies as st

from mailflock.engine.clustering.accuracy import Truth, accuracy


@given(st.lists(st.tuples(st.integers(0, 9), st.booleans(), st.integers(0, 4)), min_size=1, max_size=16))
def test_every_figure_equals_its_definition_over_pairs(rows):
    truths = [Truth(str(batch), str(batch // 2), legitimate) for batch, legitimate, _ in rows]
    mails = range(len(rows))
    pairs = list(combinations(mails, 2))
    true = {(a, b) for a, b in pairs if truths[a].batch == truths[b].batch}
    related = {(a, b) for a, b in pairs if truths[a].family == truths[b].family}
    joined = {(a, b) for a, b in pairs if rows[a][2] == rows[b][2]} - (related - true)

    def around(mail, chosen):
        return 1 + sum(mail in pair for pair in chosen)

    precision = fmean(around(j, true & joined) / around(j, joined) for j in mails)
    recall = fmean(around(j, true & joined) / around(j, true) for j in mails)
    repeats, caught = {b for _, b in true}, {b for _, b in true & joined}
    personal = [around(j, joined) > 1 for j in mails if truths[j].legitimate and around(j, related) == 1]

    found = accuracy(truths, [row[2] for row in rows])
    assert (found.mails, found.repeats, found.personal) == (len(rows), len(repeats), len(personal))
    assert (found.b3_precision, found.b3_recall) == pytest.approx((precision, recall))
    assert found.b3_f1 == pytest.approx(harmonic_mean([precision, recall]))
    assert found.pair_f1 == pytest.approx(2 * len(true & joined) / max(1, len(true) + len(joined)))
    assert found.caught == pytest.approx(len(caught) / max(1, len(repeats)))
    assert found.personal_joined == pytest.approx(fmean(personal or [0]))


def test_an_unscored_mail_counts_only_as_a_stranger():
    truths = [Truth(name, name, legitimate=True) for name in "abbc"]
    found = accuracy(truths, [0, 0, 1, 2], scored=[True, False, False, True])
    assert (found.mails, found.b3_precision, found.b3_recall, found.personal_joined) == (2, 0.75, 1, 0.5)
