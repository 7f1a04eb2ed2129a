"""Reads attached text, HTML, SVG and mails."""

import binascii
import html
import re
from itertools import islice
from urllib.parse import unquote, unquote_to_bytes

from mailflock.reading.attachments.readers import FileContent, combined, read_inner
from mailflock.reading.limits import MAX_LINKED_BYTES, MAX_OPENED_FILES, MAX_TEXT_BYTES
from mailflock.reading.link_hosts import hosts_in
from mailflock.reading.links import URL
from mailflock.reading.mail import Attachment
from mailflock.reading.mime.parse import parse_mail
from mailflock.reading.text.body import body_of
from mailflock.reading.text.charsets import decoded
from mailflock.reading.text.content import own_content
from mailflock.reading.text.html import read_html
from mailflock.reading.text.words import unstyled

# A page carries its pictures and fonts as data, which would push its text past the limit.
_DATA = re.compile(rb"base64,[\w+/=\s]{200,}+")
_SVG_TEXT_END = re.compile(r"</(?:text|tspan)\s*+>")
_SCRIPT = re.compile(r"<script[^>]*+>(.*?)(?:</script|\Z)", re.IGNORECASE | re.DOTALL)
_LEAST_SHOWN_CHARS = 40
_FRAMED = re.compile(
    rb"""data:(?:text/html|image/svg\+xml|application/xhtml\+xml)[^,"']{0,60}+,(?:(?<=base64,)([\w+/=\s]++)|([^"]++))"""
    rb"""|srcdoc\s*+=\s*+(?:"([^"]*+)|'([^']*+))""",
    re.IGNORECASE,
)
_ENCODED = re.compile(r"""(?<=["'`])[A-Za-z\d+/]{40,}+""")
_WRITTEN = re.compile(r"<(?:html|body|div|table|section|form|h\d|p)[\s>](?>[^>]*+>)*+", re.IGNORECASE)


def read_text(file: Attachment, depth: int) -> FileContent:
    hosts = hosts_in((), [decoded(file.content[:MAX_LINKED_BYTES], file.charset)])
    return FileContent(unstyled(decoded(file.content[:MAX_TEXT_BYTES], file.charset)), hosts=hosts)


def read_markup(file: Attachment, depth: int) -> FileContent:
    markup = decoded(_DATA.sub(b"", file.content)[:MAX_TEXT_BYTES], file.charset)
    # The parser would take the tags that a drawing's script holds for the drawing's own.
    shown = _SCRIPT.sub("<script></script", markup) if "<svg" in markup else markup
    page = read_html(_SVG_TEXT_END.sub(r"\g<0> ", shown), is_reply=False, keeps_quotes=True)
    text, scripts = unstyled(page.text), "\n".join(_SCRIPT.findall(markup))
    is_bare = len(text.strip()) < _LEAST_SHOWN_CHARS
    pages = _framed_pages(file.content) + _written_pages(scripts) if is_bare else []
    inner = read_inner([*page.drawn, *(Attachment("text/html", "", each, "utf-8") for each in pages)], depth)
    if len(inner.text) >= _LEAST_SHOWN_CHARS:
        return combined([FileContent(text, page.links, page.tags), inner])
    # A page that only sends its reader on has nothing but its script, which is read and never run.
    if is_bare:
        text += "\n\n" + scripts
    return FileContent(text, (page.links or URL.findall(scripts)) + inner.links, page.tags, inner.codes)


def _framed_pages(markup: bytes) -> list[bytes]:
    """Returns the pages that the markup carries for its frames to show."""
    pages = []
    for found in islice(_FRAMED.finditer(markup), MAX_OPENED_FILES):
        page = html.unescape(found[found.lastindex or 0][:MAX_TEXT_BYTES].decode(errors="replace"))
        pages.append(
            _from_base64(page) if found[1] else unquote_to_bytes(page) if found[2] else page.encode()
        )
    return pages


def _written_pages(scripts: str) -> list[bytes]:
    """Returns the markup that scripts hold as it stands, with percent signs or in base64."""
    encoded = _ENCODED.findall(scripts)[:MAX_OPENED_FILES]
    texts = [unquote(scripts), *(_from_base64(each).decode(errors="replace") for each in encoded)]
    return [found[0].replace('\\"', '"').encode() for found in map(_WRITTEN.search, texts) if found]


def _from_base64(text: str) -> bytes:
    digits = re.sub(r"[^A-Za-z\d+/]", "", text, flags=re.ASCII)
    return binascii.a2b_base64(digits[: len(digits) - (len(digits) % 4 == 1)] + "==")


def read_mail(file: Attachment, depth: int) -> FileContent:
    mail = parse_mail(file.content)
    body = body_of(mail)
    content, page = own_content(mail, body), body.page
    hosts = hosts_in(page.links, (page.whole_text, *page.left_out, *mail.plain, *mail.rest))
    said = FileContent(content.text, content.links, content.tags, hosts=hosts)
    return combined([said, read_inner(mail.attachments, depth)])
