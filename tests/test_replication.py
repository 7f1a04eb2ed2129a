import pytest

from mailflock.errors import InputError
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
