"""Lures that are drawn, or carried inside another file."""

import base64
import gzip
import html
import io
import zipfile
from urllib.parse import quote

import pytest
import zxingcpp
from PIL import Image

from made_up import content_of, fingerprint, mail, words
from mailflock.reading.layout import SPANS

LINK, LURE = "https://lure.example/a1", words("lure", 20)
PAGE = f"<div><p>{LURE}</p></div>"
ENCODED = base64.b64encode(PAGE.encode()).decode()


def with_file(name, content):
    return mail("", attachment=content).replace(b"file.bin", name.encode())


def squares(margin):
    code = zxingcpp.create_barcode(LINK, zxingcpp.BarcodeFormat.QRCode).to_image(add_quiet_zones=margin)
    return [[value == 0 for value in row] for row in memoryview(code).tolist()]


@pytest.mark.parametrize("margin", [False, True])
@pytest.mark.parametrize(
    "cells", [("<td>", "<td bgcolor=navy>"), ('<td class="w"></td>', '<td class="b"></td>')]
)
def test_a_qr_code_drawn_as_a_table_counts_as_its_link(margin, cells):
    rows = "".join("<tr>" + "".join(cells[dark] for dark in row) + "</tr>\n" for row in squares(margin))
    content = content_of(mail(html=f"{PAGE}<table>{rows}</table>"))
    assert (content.links, content.attachments) == ([LINK], ())


@pytest.mark.parametrize("blocks", [("  ", "██"), ("██", "  ")])
def test_a_qr_code_drawn_in_block_characters_counts_as_its_link(blocks):
    lines = "\n".join("".join(blocks[dark] for dark in row) for row in squares(margin=True))
    content = content_of(mail(f"{LURE}\n\n{lines}\n"))
    assert (content.links, content.text) == ([LINK], LURE)


@pytest.mark.parametrize("pack", [bytes, gzip.compress])
@pytest.mark.parametrize(
    "inside",
    [
        f'<foreignObject><iframe src="data:text/html;base64,{ENCODED}"></iframe></foreignObject>',
        f'<foreignObject><embed src="data:text/html,{quote(PAGE)}"/></foreignObject>',
        f'<foreignObject><iframe srcdoc="{html.escape(PAGE)}"></iframe></foreignObject>',
        f'<script>document.write(atob("{ENCODED}"))</script>',
        f"<script>box.innerHTML = `{PAGE}`</script>",
    ],
)
def test_the_page_in_an_svg_file_is_the_text_of_an_empty_mail(inside, pack):
    assert content_of(with_file("a.svg", pack(f"<svg>{inside}</svg>".encode()))).text == LURE


@pytest.mark.parametrize(
    ("part", "folder"),
    [
        ("word/document.xml", "word/media"),
        ("ppt/slides/slide1.xml", "ppt/media"),
        ("content.xml", "Pictures"),
    ],
)
@pytest.mark.parametrize("text", ["", words("report", 80)], ids=["bare", "with text"])
def test_the_picture_in_an_office_file_is_the_mails_unless_the_file_has_a_text(part, folder, text):
    Image.radial_gradient("L").save(picture := io.BytesIO(), "PNG")
    with zipfile.ZipFile(file := io.BytesIO(), "w") as archive:
        archive.writestr("mimetype", "")
        archive.writestr(part, f'<p xmlns="urn:made-up"><t>{text}</t></p>')
        archive.writestr(f"{folder}/1.png", picture.getvalue())
    inner, plain = (fingerprint(with_file("a", each.getvalue())) for each in (file, picture))
    assert (inner.views[SPANS["thumbnail"]] == plain.views[SPANS["thumbnail"]]) == (not text)


def test_an_rtf_reply_is_read_without_the_mails_that_it_quotes():
    reply = rf"{{\rtf1 {LURE}\par\par From: Ann\par Sent: Monday\par\par {words('earlier', 30)}}}"
    assert content_of(with_file("a.rtf", reply.encode())).text == LURE
