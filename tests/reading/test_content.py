import pytest

from made_up import mail
from mailflock.reading.mime.parse import parse_mail
from mailflock.reading.text.content import own_content


def own(*args, **options):
    return own_content(parse_mail(mail(*args, **options)))


@pytest.mark.parametrize(
    "rest",
    [
        "On Monday, someone wrote:\n> old words\n> > older words",
        "-----Original Message-----\nFrom: someone\n\nold words",
        "Von: jemand\nGesendet: Montag\nAn: mich\n\nalte Worte",
        "---------------------- Forwarded by Ann/HQ/Firm on 08/18/2025 02:23 PM -----\n\nold words",
        "\t To: Ann/HQ/Firm@Firm, Bo\nLee/HQ/Firm@Firm\n\t cc: \n\t Subject: Plans\n\nold words",
        '>>> "Lee, Bo" <bo@firm.example> 11/07/25 10:08PM >>>\nold words',
        "-- \nmy signature",
    ],
)
def test_quotes_and_signatures_are_not_a_mails_own_words(rest):
    assert own(f"my words\n\n{rest}").text == "my words"


def test_a_list_mail_that_is_all_signature_keeps_its_words():
    text = f"-- \nmy words\n{'_' * 40}\nthe list's footer"
    assert own(text, List_Post="<mailto:list@example.org>").text.split() == ["--", "my", "words"]


def test_answers_between_quotes_are_kept():
    assert own("> one?\nyes\n> two?\nno").text.split() == ["yes", "no"]


def test_a_ruled_line_starts_a_footer_only_in_list_mail():
    text = f"my words\n{'_' * 40}\nmore words"
    assert own(text, List_Post="<mailto:list@example.org>").text == "my words"
    assert own(text).text.endswith("more words")


@pytest.mark.parametrize(
    "unseen",
    [
        '<div style="display: none">filler</div>',
        '<span style="font-size:0px">filler</span>',
        '<font color="#FFFFFF">filler</font>',
        "<style>p { color: red }</style><script>filler()</script>",
        '<div class="gmail_quote">filler</div>',
        '<div id="divRplyFwdMsg">From</div><p>filler</p>',
    ],
)
def test_hidden_and_quoted_html_is_left_out(unseen):
    assert own(html=f"<p>my words</p>{unseen}").text == "my words"


@pytest.mark.parametrize(
    "html",
    [
        '<table bgcolor="navy"><tr><td style="color:#fff">my words</td></tr></table>',
        '<div style="font-size:0"><p style="font-size:14px">my words</p></div>',
        "<blockquote>my words</blockquote>",
        "<table><tr><td>" * 150 + "my words",
    ],
    ids=["white on blue", "responsive", "indented", "deep tables"],
)
def test_what_a_reader_sees_is_kept(html):
    assert own(html=html).text == "my words"


def test_links_come_from_markup_and_text():
    content = own(html='<a href="https://a.example/x">see</a> www.b.example <img src="cid:logo">')
    assert (content.links, content.text.split()) == (["https://a.example/x", "www.b.example"], ["see"])


@pytest.mark.parametrize(
    "body",
    [
        "See you at noon.\n\nSent from my phone",
        "See you at noon.\n\nVon meinem Telefon gesendet",
        "See you at noon.\n\nThis mail is confidential. If it reached you in error, delete it.",
        "  | Shall we meet?\n  |\nSee you at noon.",
        "See you at noon.\nOn Monday, a wrote:> Shall we meet?> When?",
        "-----BEGIN PGP SIGNED MESSAGE-----\nHash: SHA1\n\nSee you at noon.\n- -- \nA signature\n"
        "-----BEGIN PGP SIGNATURE-----\n\niD8DBQ\n-----END PGP SIGNATURE-----",
    ],
    ids=["tagline", "German tagline", "legal notice", "bars", "quote without line breaks", "signed"],
)
def test_a_reply_keeps_only_what_its_author_wrote(body):
    assert own_content(parse_mail(mail(body, In_Reply_To="<1@example.org>"))).text == "See you at noon."
