import pytest

from mailflock.errors import InputError
from mailflock.training.labels import MailFolder, read_labels


@pytest.fixture
def read(tmp_path):
    for name in ("a/1.eml", "a/2.eml", "a/twin.eml", "b/twin.eml"):
        (tmp_path / name).parent.mkdir(exist_ok=True)
        (tmp_path / name).touch()

    def read_text(text):
        (tmp_path / "labels").write_bytes(text.encode())
        labels = read_labels(tmp_path / "labels", MailFolder(tmp_path))
        return [(each.path.removeprefix(f"{tmp_path}/"), each.batch) for each in labels]

    return read_text


@pytest.mark.parametrize(
    "text",
    [
        "mail\tbatch\n2.eml\tx\nb/twin.eml\ty\n",
        '\ufeffBatch;Mail;Note\r\nx;2.eml;"a; b"\r\n;;\r\ny;b\\twin.eml;\r\n',
        "Labels for March\n\nmail, batch\n2.eml, x\n./b/twin.eml , y",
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
    ],
)
def test_a_bad_label_is_named_with_its_row(read, text, cause):
    with pytest.raises(InputError, match=cause):
        read(text)
