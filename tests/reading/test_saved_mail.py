"""Mail as people save it gives what the mail itself gives."""

import json
import zipfile

import pytest

import mailflock
from attached import KINDS, emlx, msg, with_file
from benchmarks.files import zipped
from made_up import copy, mail, mbox, note, words
from servers import run

ORIGINALS = {
    "plain": copy(1, 1),
    "html": mail(words(1, 30), html=f"<p>Grüße</p><p>{words(1, 30)}</p>", Subject="Grüße"),
    "attachment": with_file(KINDS["a.pdf"](words(2, 40), ""), "a.pdf", "application/pdf"),
}
SAVERS = {
    "emlx": emlx,
    "crlf.emlx": lambda raw: emlx(raw).replace(b"\n", b"\r\n"),
    "msg": msg,
    "draft.msg": lambda raw: msg(raw, was_received=False),
}


def saved(folder, files):
    for name, content in files.items():
        (folder / name).write_bytes(content)
    return [folder / name for name in files]


@pytest.mark.parametrize("original", ORIGINALS)
@pytest.mark.parametrize("suffix", SAVERS)
def test_a_saved_mail_joins_its_original(tmp_path, original, suffix):
    raw = ORIGINALS[original]
    first, other, second = mailflock.scan(
        saved(tmp_path, {"a.eml": raw, "b.eml": note(1), f"a.{suffix}": SAVERS[suffix](raw)})
    )
    assert (second.batch, second.subject, second.sender) == (first.batch, first.subject, first.sender)
    assert other.batch != first.batch


@pytest.mark.parametrize("suffix", ["emlx", "msg"])
def test_compare_labels_posts_and_the_console_take_saved_mail(tmp_path, service, suffix):
    content = SAVERS[suffix](copy(1, 2))
    paths = saved(tmp_path, {"a.eml": copy(1, 1), f"b.{suffix}": content})
    assert run("compare", *paths).stdout.startswith("One batch")
    (tmp_path / "labels.tsv").write_text(f"mail\tbatch\na.eml\t1\nb.{suffix}\t1\n")
    assert "1.000" in run("evaluate", "--labels", "labels.tsv", "--mails", ".", cwd=tmp_path).stdout
    batch = service.submit(copy(1, 1))["batch_id"]
    assert service.submit(content)["batch_id"] == batch
    assert (
        batch
        in service.post("/drop", content=content, headers={"Origin": str(service.base_url).rstrip("/")}).text
    )


def thunderbird(line_end):
    separators = [
        b"From - Mon Mar 02 10:00:00 2026",
        b"From - Mon Mar 02 10:01:00 2026",
        b"From ",
        b"From - ",
        b"From ",
    ]
    heads = [
        b"Subject: DON'T DELETE THIS MESSAGE -- FOLDER INTERNAL DATA",
        *[b"X-Mozilla-Status: 0001"] * 3,
        b"X-Mozilla-Status: 0009",
    ]
    parts = [
        b"%b\n%b\n%b\n" % (*each, copy(1, at)) for at, each in enumerate(zip(separators, heads, strict=True))
    ]
    return b"".join([*parts, b"From -  \t\n", note(1)]).replace(b"\n", line_end)


@pytest.mark.parametrize("line_end", [b"\n", b"\r\n"])
def test_a_thunderbird_folder_gives_all_its_mails_but_the_deleted(tmp_path, service, line_end):
    (path,) = saved(tmp_path, {"Inbox": thunderbird(line_end)})
    done = run("scan", path, "--format", "jsonl")
    rows = [(each["mail"][-2:], each["batch"]) for each in map(json.loads, done.stdout.splitlines())]
    assert rows == [("#2", "b1"), ("#3", "b1"), ("#4", "b1"), ("#6", "b2")]
    assert "2 left out" in done.stderr
    lines = service.post("/v1/mails/bulk", content=path.read_bytes()).text.splitlines()
    assert ["left out" in each for each in lines] == [True, False, False, False, True, False]


@pytest.mark.parametrize("method", [zipfile.ZIP_STORED, zipfile.ZIP_DEFLATED])
def test_a_zip_gives_the_mails_of_its_members(tmp_path, method):
    members = {
        "Takeout/Mail/All mail.mbox": mbox([copy(1, 1), note(1)]),
        "Takeout/archive_browser.html": b"<html>",
        "__MACOSX/._10.eml": b"\0",
        "10.eml": copy(1, 2),
        "2.msg": msg(copy(1, 3)),
    }
    found = mailflock.scan(saved(tmp_path, {"takeout.zip": zipped(members, method)}))
    names = ["2.msg", "10.eml", "Takeout/Mail/All mail.mbox#1", "Takeout/Mail/All mail.mbox#2"]
    assert [(each.mail.partition(".zip/")[2], each.batch) for each in found] == list(
        zip(names, ["b1", "b1", "b1", "b2"], strict=True)
    )


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        (b"!BDN" + bytes(2000), "readpst"),
        (msg(note(1))[:700], "damaged Outlook .msg"),
        (KINDS["a.doc"]("Minutes of the meeting", ""), "another Office file"),
        (zipped({"a.eml": note(1)})[:-30], "cannot read the file"),
        (zipped({"a.eml": bytes(5000)}), "larger than the limit"),
    ],
    ids=["pst", "cut msg", "doc", "cut zip", "member too large"],
)
def test_a_file_that_cannot_be_read_says_why(tmp_path, content, cause):
    limit = "1KB" if cause in ("readpst", "larger than the limit") else "1MB"
    (found,) = mailflock.scan(saved(tmp_path, {"file": content}), mailflock.Settings(max_mail_bytes=limit))
    assert cause in found.error
