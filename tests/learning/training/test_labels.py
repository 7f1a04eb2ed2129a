import pytest

from made_up import mail, mbox
from mailflock.errors import InputError
from mailflock.learning.labelled.labels import MailFolder, read_labels


@pytest.fixture
def read(tmp_path):
    for name in ("a/1.eml", "a/2.eml", "a/twin.eml", "b/twin.eml"):
        (tmp_path / name).parent.mkdir(exist_ok=True)
        (tmp_path / name).touch()

    def read_text(text, fields=("batch",)):
        (tmp_path / "labels").write_bytes(text if isinstance(text, bytes) else text.encode())
        labels = read_labels(tmp_path / "labels", MailFolder(tmp_path))
        return [
            (each.path.removeprefix(f"{tmp_path}/"), *(getattr(each, name) for name in fields))
            for each in labels
        ]

    return read_text


@pytest.mark.parametrize(
    "text",
    [
        "mail\tbatch\n2.eml\tx\nb/twin.eml\ty\n",
        '\ufeffBatch;Mail;Note\r\nx;2.eml;"a; b"\r\n;;\r\ny;b\\twin.eml;\r\n',
        "Labels for March\n\nmail, batch\n2.eml, x\n./b/twin.eml , y",
        "sep=;\rMAIL;BATCH\r2.EML;X\rMail;Batch\r../B/Twin.eml;Y\r",
        'mail,batch,note\n2.eml,x,"two\nlines, really"\nb/twin.eml,y\n',
        "mail\tbatch\r\n2.eml\tx\r\nb/twin.eml\ty\r\n".encode("utf-16"),
    ],
)
def test_labels_are_read_as_spreadsheets_save_them(read, text):
    assert read(text) == [("a/2.eml", "x"), ("b/twin.eml", "y")]


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("file,group\n1.eml,x", "no header row"),
        ("mail,batch\n", "no rows"),
        ("mail,batch\n3.eml,x", "row 2: there is no mail '3.eml'"),
        ("mail,batch\ntwin.eml,x", "give more of its path"),
        ("mail,batch\n1.eml,x\n\na/1.eml,y", "row 4: .* already labelled in .*row 2"),
        ("mail,batch\n1.eml,", "row 2: the column 'batch' is empty"),
        ("mail,batch\n,x", "row 2: the column 'mail' is empty"),
        ("Title\nmail,batch\n7.eml,x\n1.eml,x\n8.eml,x\n9.eml,x", "row 3: .*'7.eml'.*also wrong: rows 5, 6"),
        ("mail,batch,kind\n1.eml,x,maybe", "row 2: the kind is 'maybe'"),
        ("mail,batch,Batch\n1.eml,x,y", "the column 'batch' twice"),
        ("mail,batch\n1.eml,offers, March", "row 2: it has more cells than the header"),
        ('mail,batch,note\n1.eml,x,"open\n2.eml,x,', "row 2: .*quote left open"),
        ("mail,batch\n1.eml,café".encode("cp1252"), 'save it as "CSV UTF-8"'),
    ],
)
def test_a_bad_label_is_named_with_its_row(read, text, cause):
    with pytest.raises(InputError, match=cause):
        read(text)


def test_one_row_gives_a_batch_its_family_and_other_batches_are_their_own(read):
    text = "mail,batch,family,kind\n1.eml,x,,SPAM\n2.eml,x,y,Ham\na/twin.eml,y,,"
    first, second, third = read(text, ("family", "kind"))
    assert (first[1:], second[1:], third[2]) == (("y", "spam"), ("y", "ham"), "")
    assert third[1] != "y"


def test_a_table_needs_a_folder_of_mails(tmp_path):
    (tmp_path / "labels").write_text("mail,batch\n1.eml,x")
    with pytest.raises(InputError, match="--mails"):
        read_labels(tmp_path / "labels", MailFolder())


def read_folder(root, files):
    for name, content in files.items():
        (root / name).parent.mkdir(parents=True, exist_ok=True)
        dated = content if isinstance(content, bytes) else mail(Date=f"{content} Mar 2026 10:00:00 +0000")
        (root / name).write_bytes(dated)
    return [(each.path.removeprefix(f"{root}/"), each.batch) for each in read_labels(root, MailFolder())]


def test_folders_are_batches_and_loose_files_are_alone_in_order_of_time(tmp_path):
    files = {"x/1.eml": 4, "x/deep/2.eml": 1, "y/1.eml": 2, "a.eml": 5, "b.eml": 3, "0.eml": mail()}
    assert read_folder(tmp_path, files | {"x/Thumbs.db": b"\0", ".DS_Store": b"\0"}) == [
        ("x/deep/2.eml", "x"),
        ("y/1.eml", "y"),
        ("b.eml", "b.eml"),
        ("x/1.eml", "x"),
        ("a.eml", "a.eml"),
        ("0.eml", "0.eml"),
    ]


def test_a_maildirs_folders_are_batches_and_its_inbox_is_not(tmp_path):
    files = {"cur/1": 1, "cur/2": 2, "new/3": 3, ".x/cur/4": 4, ".x/new/5": 5, "dovecot.index": b"\0"}
    assert [batch for _, batch in read_folder(tmp_path, files)] == ["cur/1", "cur/2", "new/3", ".x", ".x"]


def test_a_link_to_a_folder_is_a_batch(tmp_path):
    (tmp_path / "elsewhere").mkdir()
    (tmp_path / "labels").mkdir()
    (tmp_path / "labels/x").symlink_to(tmp_path / "elsewhere")
    assert read_folder(tmp_path / "labels", {"x/1.eml": 1}) == [("x/1.eml", "x")]


@pytest.mark.parametrize(
    ("files", "cause"),
    [
        ({}, "there are no mails"),
        ({"x/1.eml": 1, "y/copy.eml": 1}, "y/copy.eml is labelled twice.*x/1.eml"),
        ({"x/notes.txt": b"just some words"}, "notes.txt: this is not a mail"),
        ({"x/all.mbox": mbox([mail(), mail()])}, "all.mbox: the file holds several mails"),
    ],
)
def test_a_bad_file_in_a_folder_is_named(tmp_path, files, cause):
    with pytest.raises(InputError, match=cause):
        read_folder(tmp_path, files)


def test_a_batch_may_lie_in_two_families_and_a_row_without_one_takes_the_first(read):
    labels = read("mail,batch,family\n1.eml,x,f\n2.eml,x,g\nb/twin.eml,x,", ["family"])
    assert [family for _, family in labels] == ["f", "g", "f"]
