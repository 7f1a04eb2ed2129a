"""Invented situations that the default model must get right. Each is a folder with an expected.tsv."""

import csv
import os
from pathlib import Path

import pytest

import mailflock
from made_up import partition

FOLDER = os.environ.get("CASES_DIR")
CASES = sorted(Path(FOLDER).glob("*/expected.tsv")) if FOLDER else []
MISSING = pytest.mark.skip(reason="needs the cases: set CASES_DIR, as docs/benchmarks.md describes")


@pytest.mark.parametrize(
    "expected",
    [pytest.param(each, id=each.parent.name) for each in CASES] or [pytest.param(None, marks=MISSING)],
)
def test_a_case_comes_out_as_expected(expected):
    rows = list(csv.DictReader(expected.read_text().splitlines(), delimiter="\t"))
    found = mailflock.scan(expected.parent / row["mail"] for row in rows)
    assert partition(mail.batch for mail in found) == partition(row["batch"] for row in rows)
