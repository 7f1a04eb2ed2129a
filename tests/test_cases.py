"""Invented situations that the default model must get right. Each is a folder with an expected.tsv."""

import csv
from pathlib import Path

import pytest

import mailflock
from made_up import partition
from windows import give

CASES = sorted(each for each in Path(__file__).with_name("cases").iterdir() if each.is_dir())
# The model card says why. A case that comes right must be taken off this list.
KNOWN_FAILURES = {"apart_empty_body", "apart_esp_frame", "join_contact_address", "join_different_banners"}


@pytest.mark.parametrize("case", CASES, ids=lambda case: case.name)
def test_a_case_comes_out_as_expected(case):
    rows = list(csv.DictReader((case / "expected.tsv").read_text().splitlines(), delimiter="\t"))
    found = mailflock.scan(case / row["mail"] for row in rows)
    is_right = partition(mail.batch for mail in found) == partition(row["batch"] for row in rows)
    assert is_right == (case.name not in KNOWN_FAILURES)


@pytest.mark.parametrize(
    "case", [each for each in CASES if "apart_" in each.name], ids=lambda case: case.name
)
def test_a_hold_on_one_mail_reaches_no_other_even_if_the_model_joins_more(case):
    mails = [each.read_bytes() for each in sorted(case.glob("*.eml"))]
    for held in mails:
        with mailflock.Detector(mailflock.Settings(store="memory", strictness=-1)) as detector:
            give(detector, detector.submit(held).batch_id, "hold")
            assert {detector.submit(raw).action for raw in mails if raw is not held} == {"tag"}
