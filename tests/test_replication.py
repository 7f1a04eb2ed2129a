from collections import Counter

import pytest

from made_up import fingerprint, note
from mailflock.errors import InputError
from mailflock.learning.labelled.streams import LabelledMail
from replication.mail_sets import split
from replication.page import filled, table
from replication.results import Results


def test_a_rerun_replaces_a_table_and_leaves_the_prose():
    page = "Before\n<!-- a -->\n<!-- end of a -->\nAfter"
    first = filled(page, {"a": table(["x"], [["1"]])})
    assert first == "Before\n<!-- a -->\n\n| x |\n|---|\n| 1 |\n\n<!-- end of a -->\nAfter"
    assert filled(first, {"a": table(["x"], [["2"]])}) == first.replace("1", "2")
    with pytest.raises(InputError, match="no <!-- b -->"):
        filled(page, {"b": ""})


@pytest.mark.parametrize(
    ("other", "sign"), [([9, 19.1, 28.9], 1), ([11, 21.1, 30.9], -1), ([7, 21, 28], 0), ([10, 20, 30], 0)]
)
def test_figures_are_compared_split_by_split(other, sign):
    assert Results({("a",): [10, 20, 30], ("b",): other}).compared(("a",), ("b",)) == sign


def test_a_stream_of_lone_mails_is_trained_on_but_gives_no_test_set():
    same = fingerprint(note(1))
    lone = [LabelledMail(same, f"lone {at}", f"lone {at}") for at in range(30)]
    pairs = [LabelledMail(same, f"pair {at // 2}", f"pair {at // 2}") for at in range(30)]
    drawn = split([lone, pairs], seed=0)
    assert {mails[0].batch.split()[0] for mails in drawn.training} == {"lone", "pair"}
    assert {size for mails in drawn.test for size in Counter(each.batch for each in mails).values()} == {2}
