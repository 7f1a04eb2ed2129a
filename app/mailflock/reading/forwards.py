"""The mails that a forward carries, whether attached or inline."""

import re
from email.message import EmailMessage
from itertools import islice

from mailflock.reading.html import read_html
from mailflock.reading.mail import ADDRESS, Attachment, Mail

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


def forwarded_in(mail: Mail) -> tuple[list[bytes], bytes | None]:
    """The attached mails, and the inline one as well as it can be put together again."""
    attached = [each.content for each in islice(filter(_is_mail, mail.attachments), _MAX_ATTACHED)]
    return attached, _inline(mail)


def _is_mail(file: Attachment) -> bool:
    return file.content_type in _MAIL_TYPES or file.filename.lower().endswith((".eml", ".msg"))


def _inline(mail: Mail) -> bytes | None:
    page = read_html("\n".join(mail.html), is_reply=False, keeps_quotes=True) if mail.html else None
    for text in (page.text if page else "", "\n".join(mail.plain)):
        if head := _HEAD.search(text := _QUOTE_MARKS.sub("", text)):
            break
    else:
        return None
    original, sender = EmailMessage(), ADDRESS.search(head["sender"])
    original["From"] = sender[0] if sender and sender[0].isascii() else ""
    original["Subject"] = "".join(filter(str.isprintable, _PREFIX.sub("", mail.subject)))
    links = [each for each in page.links if each not in text] if page else []
    original.set_content("\n".join([text[head.end() :].strip(), *links]).encode(errors="replace").decode())
    for each in mail.attachments:
        original.add_attachment(each.content, "application", "octet-stream")
    return original.as_bytes()
