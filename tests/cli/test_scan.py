import csv
import io
import json

import pytest

import mailflock
from made_up import copy, mbox, note
from servers import run


@pytest.fixture
def folder(tmp_path):
    (tmp_path / "mail").mkdir()
    dated = {"Subject": "Spring sale", "Date": "Mon, 02 Mar 2026 11:00:00 +0100"}
    for name, content in {
        "1.eml": copy(1, 1, **dated),
        "2.eml": note(1),
        "3.txt": b"just some words",
        "10.mbox": mbox([copy(1, 2, **dated), note(2)]),
    }.items():
        (tmp_path / "mail" / name).write_bytes(content)
    return tmp_path


EXPECTED = [("1.eml", "b1"), ("2.eml", "b2"), ("3.txt", None), ("10.mbox#1", "b1"), ("10.mbox#2", "b3")]


def rows(tsv):
    return list(csv.DictReader(io.StringIO(tsv), delimiter="\t"))


def test_tsv_has_a_row_for_each_mail_and_a_bad_one_is_reported(folder):
    done = run("scan", "mail", "--format", "tsv", cwd=folder)
    assert [(row["mail"], row["batch"] or None) for row in rows(done.stdout)] == [
        (f"mail/{name}", batch) for name, batch in EXPECTED
    ]
    assert "mail/3.txt: this is not a mail" in done.stderr
    assert "4 mails: 2 in 1 batch, 2 alone. 1 more could not be read." in done.stderr
    assert (done.returncode, [each.name for each in folder.iterdir()]) == (0, ["mail"])


def test_json_lines_and_the_python_api_say_the_same(folder):
    printed = map(json.loads, run("scan", folder / "mail", "--format", "jsonl").stdout.splitlines())
    found = [(mail.mail, mail.batch, mail.score) for mail in mailflock.scan(folder / "mail")]
    assert found == [(each["mail"], each["batch"], each["score"]) for each in printed]
    assert [batch for _, batch, _ in found] == [batch for _, batch in EXPECTED]


def test_a_long_scan_keeps_its_order_and_puts_each_error_in_its_place(tmp_path):
    mails = [copy(number % 7, number) if number % 3 else note(number) for number in range(120)]
    mails[31] = mails[96] = b"no mail"
    for number, raw in enumerate(mails):
        (tmp_path / f"{number}.eml").write_bytes(raw)
    printed = map(json.loads, run("scan", str(tmp_path), "--format", "jsonl").stdout.splitlines())
    fields = ("mail", "batch", "score", "subject", "error")
    alone = [[getattr(each, name) for name in fields] for each in mailflock.scan(tmp_path)]
    assert [[each[name] for name in fields] for each in printed] == alone
    assert [row[0] for row in alone] == [str(tmp_path / f"{number}.eml") for number in range(120)]
    assert [number for number, row in enumerate(alone) if row[-1]] == [31, 96]


def test_the_table_shows_the_batches_with_the_mails_own_times(folder):
    heading, _, row = run("scan", folder / "mail").stdout.splitlines()
    assert heading.split()[:3] == ["Batch", "Mails", "Senders"]
    assert " ".join(row.split()) == "b1 2 1 2026-03-02 10:00 2026-03-02 10:00 Spring sale"


def test_a_list_as_windows_saves_it_is_read_in_its_own_order(folder):
    (folder / "list").write_bytes(b"\xef\xbb\xbfmail/2.eml\r\n\r\nmail/gone.eml\r\nmail/1.eml \r\n")
    found = rows(run("scan", "--files-from", "list", "--format", "tsv", cwd=folder).stdout)
    assert [(row["mail"], row["batch"]) for row in found] == [
        ("mail/2.eml", "b1"),
        ("mail/gone.eml", ""),
        ("mail/1.eml", "b2"),
    ]


def test_mail_can_come_on_standard_input():
    done = run("scan", "-", "--format", "tsv", stdin=mbox([copy(1, 1), copy(1, 2)]).decode())
    assert [row["batch"] for row in rows(done.stdout)] == ["b1", "b1"]


def test_a_hostile_subject_stays_text(tmp_path):
    subject = b"=?utf-8?q?=3Dcmd()=1B[2J=09[bold]=22?="
    (tmp_path / "box").write_bytes(
        mbox(copy(1, n, Subject="X").replace(b"t: X", b"t: " + subject) for n in (1, 2))
    )
    assert '=cmd()\ufffd[2J [bold]"' in run("scan", tmp_path).stdout
    assert rows(run("scan", tmp_path, "--format", "tsv").stdout)[0]["subject"] == "'=cmd()\ufffd[2J [bold]\""


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        ([], "name the mail to scan"),
        (["nowhere"], "nowhere: no such file or folder"),
        (["empty"], "no files in empty"),
        (["mail/3.txt"], "no mail could be read"),
        (["--files-from", "nowhere"], "cannot read the list"),
        (["mail", "--model", "mail/1.eml", "--format", "tsv"], "not a usable model"),
        (["mail", "--config", "mail/1.eml"], "is not TOML"),
        (["--report", "mail/1.eml", "mail/2.eml"], "ending in .html"),
        (["mail", "--report", "nowhere/report.html"], "cannot write the report"),
    ],
)
def test_a_scan_that_cannot_work_says_why(folder, arguments, cause):
    (folder / "empty").mkdir()
    done = run("scan", *arguments, cwd=folder)
    assert (done.returncode, done.stdout, cause in done.stderr) == (1, "", True), done.stderr


@pytest.mark.parametrize("output", ["table", "tsv"])
def test_output_is_utf_8_whatever_the_locale(tmp_path, monkeypatch, output):
    monkeypatch.setenv("PYTHONIOENCODING", "ascii")
    (tmp_path / "a.mbox").write_bytes(mbox([copy(1, n, Subject="Привет") for n in (1, 2)]))
    assert "Привет" in run("scan", "--format", output, tmp_path).stdout


def test_a_report_changes_no_batch_and_says_what_it_leaves_out(folder):
    plain = run("scan", "mail", "--format", "tsv", cwd=folder, window_size=3)
    done = run("scan", "mail", "--format", "tsv", "--report", "a.html", cwd=folder, window_size=3)
    assert done.stdout == plain.stdout
    report = (folder / "a.html").read_text()
    assert "compared only with the 3 before it" in report
    assert "1 more could not be read" in report


def test_a_scan_without_a_report_loads_no_part_of_the_console(folder, monkeypatch):
    monkeypatch.setenv("PYTHONPROFILEIMPORTTIME", "1")
    loaded = {
        line.rpartition("| ")[2].strip() for line in run("scan", "mail", cwd=folder).stderr.splitlines()
    }
    assert loaded & {"mailflock.scanning", "mailflock.console", "jinja2", "fastapi"} == {"mailflock.scanning"}
