import base64

import pytest

from made_up import content_of, mail, sketched_words, words
from mailflock.reading.mime.parse import parse_mail

KOREAN, TEXT = "안녕하세요 고객님 계정이 곧 만료됩니다", words("text", 12)


def text_of(raw):
    return " ".join(content_of(raw).text.split())


def encoded(content_type, content):
    return (
        f"Content-Type: {content_type}\nContent-Transfer-Encoding: base64\n\n".encode()
        + base64.encodebytes(content)
    )


@pytest.mark.parametrize(
    ("label", "codec"),
    [
        ("cp949", "cp949"),
        ("MS949", "cp949"),
        ("x-windows-949", "cp949"),
        ("iso-2022-kr", "iso2022_kr"),
        ("utf-7", "utf-7"),
        ("ks_c_5601-1987", "cp949"),
    ],
)
def test_a_charset_is_read_under_any_usual_label_in_the_body_and_the_subject(label, codec):
    subject = b"Subject: =?%b?B?%b?=\n" % (label.encode(), base64.b64encode(KOREAN.encode(codec)))
    raw = subject + encoded(f"text/plain; charset={label}", KOREAN.encode(codec))
    assert (text_of(raw), parse_mail(raw).subject) == (KOREAN, KOREAN)


@pytest.mark.parametrize(
    "meta",
    ['<meta charset="koi8-r">', '<meta http-equiv="Content-Type" content="text/html; charset=koi8-r">'],
)
def test_a_meta_tag_names_the_charset_only_if_the_header_does_not(meta):
    assert text_of(encoded("text/html", f"{meta}Да".encode("koi8-r"))) == "Да"
    assert text_of(encoded("text/html; charset=utf-8", f"{meta}Да".encode())) == "Да"


@pytest.mark.parametrize(
    "styled", ["ᴠᴇʀɪꜰʏ", "ᴠᴇʀɪғʏ", "🆅🅴🆁🅸🅵🆈", "🅥🅔🅡🅘🅕🅨", "🅅🄴🅁🄸🄵🅈", "⒱⒠⒭⒤⒡⒴", "🇻🇪🇷🇮🇫🇾", "𝐯𝐞𝐫𝐢𝐟𝐲"]
)
def test_styled_letters_are_plain_ones(styled):
    assert sketched_words(styled) == sketched_words("verify")


@pytest.mark.parametrize(
    ("sheet", "is_hidden"),
    [
        (".x{display:none}", True),
        ("<!-- /* a */ p{margin:0} .y, DIV.x { color: red; DISPLAY : none !important } -->", True),
        ("body > .x{display:none}", True),
        ("table .x{display:none}", False),
        ("#filler{font-size:0}", True),
        ("@media screen { .x{visibility:hidden} }", True),
        (".x{color:#fff}", True),
        (".x{color:#fff} body{background:#000}", False),
        ("@media (max-width:600px){.x{display:none}}", False),
        (".x:hover{display:none} .9{display:none}", False),
    ],
)
def test_a_style_block_hides_text_as_it_does_for_the_reader(sheet, is_hidden):
    page = f'<style>{sheet}</style><p>Shown</p><div class="x" id="filler">filler</div>'
    assert text_of(mail(html=page)) == ("Shown" if is_hidden else "Shown filler")


def test_an_elements_own_style_wins():
    assert (
        text_of(mail(html='<style>.x{display:none}</style><p class=x style="display:block">Shown')) == "Shown"
    )


@pytest.mark.parametrize(
    "damage",
    [
        lambda raw: raw.replace(b"--used--", b""),
        lambda raw: raw.replace(b"boundary=used", b"boundary=other"),
        lambda raw: raw.replace(b"; boundary=used", b""),
        lambda raw: raw.replace(b"=used\n\n", b"=used\n"),
        lambda raw: raw.replace(b"base64\n\n", b"base64\n"),
    ],
    ids=["no last", "wrong", "none", "no blank line above", "no blank line in the part"],
)
@pytest.mark.parametrize("line_end", [b"\n", b"\r\n"])
def test_broken_boundaries_are_mended(damage, line_end):
    raw = b"Content-Type: multipart/mixed; boundary=used\n\n--used\n%b--used--\n" % encoded(
        "text/plain", TEXT.encode()
    )
    assert text_of(damage(raw).replace(b"\n", line_end)) == TEXT


FORWARDS = [
    f"-----Original Message-----\nFrom: Desk\nSent: Monday\nSubject: Notice\n\n{TEXT}",
    f"Begin forwarded message:\n\n> From: Desk\n> Date: Monday\n>\n> {TEXT}",
]


@pytest.mark.parametrize("forward", FORWARDS)
def test_text_under_a_forward_header_counts_only_without_a_note_or_a_thread(forward):
    assert text_of(mail(forward)).replace("> ", "") == TEXT
    assert text_of(mail(f"See below.\n\n{forward}")) == "See below."
    assert text_of(mail(forward, References="<1@example.org>")) == ""


def test_html_that_is_all_a_quote_is_read():
    head = "---------- Forwarded message ---------<br>From: Desk<br>Date: Monday<br>"
    assert (
        text_of(mail("", html=f'<div class="gmail_quote"><div>{head}</div><br><p>{TEXT}</p></div>')) == TEXT
    )


LURE, FILLER = words("lure", 20), words("filler", 30)


@pytest.mark.parametrize(
    "style",
    [
        *(
            "font-size:.05em",
            "font-size:5%",
            "font:0/0 a",
            "opacity:.02",
            "color:transparent",
            "mso-hide:all",
        ),
        *("position:absolute;top:-3000px", "overflow:hidden;max-width:0", "clip:rect(0,0,0,0)"),
        *("transform:scale(0)", "margin-top:4000px", "color:#123", "color:rgb(18, 35, 52)"),
    ],
)
def test_filler_that_a_style_hides_does_not_count(style):
    html = f'<div style="background:#112233;color:gold">{LURE}<p style="{style}">{FILLER}</p></div>'
    assert text_of(mail(html=html)) == LURE


@pytest.mark.parametrize(
    "style",
    ["font-size:.8em", "font-size:100%", "opacity:.5", "top:-20px", "color:#123;background:#eee", "width:0"],
)
def test_a_style_that_leaves_text_readable_hides_nothing(style):
    assert text_of(mail(html=f'<div style="background:#112233"><p style="{style}">{LURE}</p></div>')) == LURE


@pytest.mark.parametrize("blank", ["<br>", "<p>&nbsp;</p>", "<div><br></div>"])
def test_a_conversation_below_screens_of_blank_lines_does_not_count(blank):
    top = f'<a href="https://lure.example/">{LURE}</a>'
    stuffed = content_of(mail(html=f'{top}{blank * 150}<a href="https://other.example/">{FILLER}</a>'))
    assert (stuffed.text, stuffed.links) == (LURE, ["https://lure.example/"])


def test_blank_lines_cut_plain_text_unless_only_a_banner_may_be_above_them():
    assert text_of(mail(f"Hello\n\n{LURE}" + "\n" * 200 + FILLER)) == f"Hello {LURE}"
    assert text_of(mail(TEXT + "\n" * 200 + LURE)) == f"{TEXT} {LURE}"


@pytest.mark.parametrize(
    "form",
    ["\u202e{}\u202c", "<bdo dir=RTL>{}</bdo>", '<i style="direction:rtl;unicode-bidi:bidi-override">{}</i>'],
)
def test_text_that_is_shown_backwards_is_read_as_it_is_shown(form):
    assert text_of(mail(html=f"<p>Now {form.format(LURE[::-1])} today</p>")) == f"Now {LURE} today"


@pytest.mark.parametrize(
    "added",
    [
        "Ann is inviting you to a call.\n\nJoin at https://calls.example/j/1\n\nMeeting ID: 123 456",
        f"{'_' * 40}\nJetzt teilnehmen\nBesprechungs-ID: 123 456\n\n{FILLER}\n{'_' * 40}",
        f"This e-mail has been scanned for viruses by Oakfield.\n\n{FILLER}",
        "-----BEGIN PGP PUBLIC KEY BLOCK-----\n\nbWFkZSB1cA==\n-----END PGP PUBLIC KEY BLOCK-----",
    ],
)
def test_what_a_program_adds_below_a_note_does_not_count(added):
    assert text_of(mail(f"{TEXT}\n\n{added}\n")) == TEXT


def test_a_joining_block_counts_if_the_mail_says_nothing_else():
    assert LURE in text_of(mail(f"Join the meeting\n\nMeeting ID: 123 {LURE}"))


def test_blank_lines_that_pad_a_column_do_not_cut_off_the_next():
    html = f'<table><tr><td><a href="https://a.example/">{TEXT}</a>{"<br>" * 200}</td><td>{LURE}</td></table>'
    assert text_of(mail(html=html)) == f"{TEXT} {LURE}"


def test_the_colours_of_hidden_elements_do_not_use_up_the_checks_for_camouflage():
    padding = "".join(f'<i style="display:none;color:#{n:06x}"></i>' for n in range(199))
    html = f'{padding}<p style="color:blue">Shown</p><p style="color:red;background:red">Filler</p>'
    assert text_of(mail("", html=html)) == "Shown"
