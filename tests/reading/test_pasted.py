import pytest

from made_up import mail
from mailflock.reading.mailboxes.pasted import as_sent
from mailflock.reading.mime.parse import parse_mail


@pytest.mark.parametrize("cte", ["8bit", "base64", "quoted-printable"])
@pytest.mark.parametrize(
    ("text", "charset"), [("Grüße", "iso-8859-1"), ("请付款", "gb2312"), ("Привет", "utf-8")]
)
def test_pasted_source_gives_the_bytes_that_were_sent(text, charset, cte):
    raw = mail(text, html=f"<p>{text}", charset=charset, cte=cte, attachment=b"file")
    assert as_sent(raw.decode(charset)) == raw


def test_text_that_its_charset_cannot_hold_is_kept():
    source = "Subject: Hi\r\nContent-Type: text/plain;\r\n charset=iso-8859-1\r\n\r\nПривет"
    assert parse_mail(as_sent(source)).plain == ("Привет",)


def test_a_page_may_name_its_charset_itself():
    source = "Subject: Hi\nContent-Type: text/html\n\n<meta charset=koi8-r>Привет"
    assert as_sent(source) == source.encode("koi8-r")
