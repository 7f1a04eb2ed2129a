"""Invented situations that the default model must get right. Each is a folder with an expected.tsv."""

import csv
from pathlib import Path

import pytest

import mailflock
from made_up import partition

CASES = sorted(each for each in Path(__file__).with_name("cases").iterdir() if each.is_dir())


@pytest.mark.parametrize("case", CASES, ids=lambda case: case.name)
def test_a_case_comes_out_as_expected(case):
    rows = list(csv.DictReader((case / "expected.tsv").read_text().splitlines(), delimiter="\t"))
    found = mailflock.scan(case / row["mail"] for row in rows)
    assert partition(mail.batch for mail in found) == partition(row["batch"] for row in rows)
