"""Finds the mails that a forward carries, whether attached or inline."""

import re
from email.message import EmailMessage

from mailflock.reading.mail import ADDRESS, Attachment, Mail
from mailflock.reading.text.html import Page, page_with_quotes

_MAX_ATTACHED = 5
_MAIL_TYPES = ("message/rfc822", "message/global", "application/vnd.ms-outlook")
_QUOTE_MARKS = re.compile(r"^[ \t]{0,8}+> ?", re.MULTILINE)
# In any language: a line such as "From: name <address>", and then more such as "Date: ...".
_LABEL = r"[ \t*]{0,40}+[^\W\d][\w -]{0,15}+\*?[:：](?!//)"
_HEAD = re.compile(
    rf"^{_LABEL}(?P<sender>[^\n@]{{0,200}}+@[^\n]{{1,200}}+)(?>\n{{1,2}}{_LABEL}[^\n]{{0,1000}}+){{1,8}}+",
    re.MULTILINE,
)
_PREFIX = re.compile(r"\A\[?\w{1,6} ?[:：] ?")


def forwarded_in(mail: Mail, page: Page) -> tuple[list[bytes], bytes | None]:
    """Returns the attached mails, and the inline one as well as it can be put together again."""
    page = page_with_quotes(page)
    attached = [each.content for each in filter(_is_mail, mail.attachments)][:_MAX_ATTACHED]
    head = _inline_head(mail, page)
    return attached, _inline_mail(mail, page, head) if head else None


def forwarded_files(mail: Mail, page: Page) -> tuple[Attachment, ...]:
    """Returns the attachments that `forwarded_in` needs. An inline forward has all of them as its own."""
    is_inline = _inline_head(mail, page_with_quotes(page))
    return mail.attachments if is_inline else tuple(filter(_is_mail, mail.attachments))


def _is_mail(file: Attachment) -> bool:
    return file.content_type in _MAIL_TYPES or file.filename.lower().endswith((".eml", ".msg"))


def _inline_head(mail: Mail, page: Page) -> re.Match[str] | None:
    """Finds the header lines of an inline forward, in the HTML or else in the plain text."""
    shown, plain = (_QUOTE_MARKS.sub("", text) for text in (page.whole_text, "\n".join(mail.plain)))
    return _HEAD.search(shown) or _HEAD.search(plain)


def _inline_mail(mail: Mail, page: Page, head: re.Match[str]) -> bytes:
    text = head.string
    original, sender = EmailMessage(), ADDRESS.search(head["sender"])
    original["From"] = sender[0] if sender and sender[0].isascii() else ""
    original["Subject"] = "".join(filter(str.isprintable, _PREFIX.sub("", mail.subject)))
    links = [each for each in page.links if each not in text]
    original.set_content("\n".join([text[head.end() :].strip(), *links]).encode(errors="replace").decode())
    for each in mail.attachments:
        original.add_attachment(each.content, "application", "octet-stream")
    return original.as_bytes()
