"""Reads attached text, HTML, SVG and mails."""

import re

from mailflock.reading.attachments.readers import FileContent, combined, read_inner
from mailflock.reading.limits import MAX_TEXT_BYTES
from mailflock.reading.links import URL
from mailflock.reading.mail import Attachment
from mailflock.reading.mime.parse import parse_mail
from mailflock.reading.text.charsets import decoded
from mailflock.reading.text.content import own_content
from mailflock.reading.text.html import read_html
from mailflock.reading.text.words import unstyled

# A page carries its pictures and fonts as data, which would push its text past the limit.
_DATA = re.compile(rb"base64,[\w+/=\s]{200,}+")
_SVG_TEXT_END = re.compile(r"</(?:text|tspan)\s*+>")
_SCRIPT = re.compile(r"<script[^>]*+>(.*?)(?:</script|\Z)", re.IGNORECASE | re.DOTALL)
_LEAST_SHOWN_CHARS = 40


def read_text(file: Attachment, depth: int) -> FileContent:
    return FileContent(unstyled(decoded(file.content[:MAX_TEXT_BYTES], file.charset)))


def read_markup(file: Attachment, depth: int) -> FileContent:
    markup = decoded(_DATA.sub(b"", file.content)[:MAX_TEXT_BYTES], file.charset)
    page = read_html(_SVG_TEXT_END.sub(r"\g<0> ", markup), is_reply=False, keeps_quotes=True)
    text, scripts = unstyled(page.text), "\n".join(_SCRIPT.findall(markup))
    # A page that only sends its reader on has nothing but its script, which is read and never run.
    if len(text.strip()) < _LEAST_SHOWN_CHARS:
        text += "\n\n" + scripts
    return FileContent(text, page.links or URL.findall(scripts), page.tags)


def read_mail(file: Attachment, depth: int) -> FileContent:
    mail = parse_mail(file.content)
    content = own_content(mail)
    body = FileContent(content.text, content.links, content.tags)
    return combined([body, read_inner(mail.attachments, depth)])
