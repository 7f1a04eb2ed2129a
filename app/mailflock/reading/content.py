"""A mail's own content: what its author or template wrote, without quotes, signature or list footer."""

import re
from collections.abc import Set
from itertools import islice
from typing import NamedTuple

from mailflock.reading.limits import MAX_LINES, MAX_LINKS, MAX_WORDS
from mailflock.reading.links import unwrapped
from mailflock.reading.mail import Attachment, Mail
from mailflock.reading.written import FOOTER_RULE, MAX_FOOTER_CHARS, Written, written_in

# Enough for MAX_WORDS words even where links and indentation take most of the room.
_MAX_OWN_CHARS = 16 * MAX_WORDS

REPLY_PREFIX = re.compile(
    r"(?:\[[^\]]{0,40}\]\s*)?(?:re|aw|sv|antw|odp|fwd?|wg|tr|rv|回复|答复|转发)\s*(?:\[\d+\])?\s*[:：]",
    re.IGNORECASE,
)
URL = re.compile(r"""((?:https?://|www\.)[^\s<>"'()\[\]]+)""")

# What phones and mail apps sign with.
_TAGLINE = re.compile(
    r"(?:Sent (?:from|with|via|using) |Get Outlook for |Von meinem .* gesendet|Gesendet (?:von|mit) "
    r"|Envoyé de|Enviado d|Inviato da|Verstuurd van|Skickat från|Отправлено (?:с|из) "
    r"|发自我的|iPhoneから送信).{0,50}"
)
# A legal notice says both that the mail is secret, and what to do if it went astray.
_SECRET = ("onfidenti", "ONFIDENTI", "onfidencial", "ertraulich")
_ASTRAY = re.compile(r"intended\s+recipient|addressee|in\s+error|irrtümlich|par\s+erreur|por\s+error")
_PATCH_SUBJECT = re.compile(r"\[[^\]]{0,40}\b(?:PATCH|PULL)")


class Content(NamedTuple):
    subject: str
    text: str
    """Own visible text, from the HTML if that has any, with links taken out."""
    lines: list[str]
    """Own lines of the plain-text part, as they were laid out."""
    links: list[str]
    inline_pictures: list[str]
    """Their cid: links."""
    attachments: tuple[Attachment, ...]
    tags: list[str]
    frame: frozenset[bytes]
    """As `Page.frame`."""
    in_thread: bool
    reply_subject: bool
    quotes: bool
    patch: bool
    common_domains: Set[str] = frozenset()
    """Of its links."""
    enclosed: str = ""
    """What its attached files say and link to."""
    whole_text: str | None = None
    """With the blocks that were left out of `text`, if any were."""
    only_files: bytes = b""
    """A digest of the attached files, if the mail has nothing else. Then they alone make it a copy."""
    is_sealed: bool = False
    """Then it is encrypted, and `text` only stands for its bytes."""


def own_content(mail: Mail, written: Written | None = None) -> Content:
    """`written` is what remains of the mail, if some of it was left out."""
    written = written or written_in(mail)
    page, plain = written.page, _unsigned(written.plain, written.on_list)
    shown = _shown(mail, written)
    pieces = _around_links(plain if shown is None else shown)
    links = [link for link in page.links if link[:4].lower() == "http"] + pieces[1::2]
    distinct = list(islice(dict.fromkeys(links), 2 * MAX_LINKS))
    if (links := list(map(unwrapped, distinct))) != distinct:
        plain = URL.sub(lambda link: unwrapped(link[0]), plain, 2 * MAX_LINKS)
    return Content(
        subject=written.subject,
        text=" ".join(pieces[::2]),
        lines=plain.split("\n", MAX_LINES)[:MAX_LINES] if plain else [],
        links=list(dict.fromkeys(links))[:MAX_LINKS],
        inline_pictures=[link for link in page.links if link[:4].lower() == "cid:"][:MAX_LINKS],
        attachments=written.attachments,
        tags=page.tags,
        frame=page.frame,
        in_thread=written.in_thread,
        reply_subject=any(map(REPLY_PREFIX.match, (mail.subject, written.subject))),
        quotes=written.quotes,
        patch=_PATCH_SUBJECT.search(mail.subject) is not None,
    )


def own_text(mail: Mail, written: Written) -> str:
    """As in `own_content`, for less work."""
    shown = _shown(mail, written)
    return " ".join(_around_links(_unsigned(written.plain, written.on_list) if shown is None else shown)[::2])


def _shown(mail: Mail, written: Written) -> str | None:
    """The HTML's own text. None if it has neither text nor links, so that the plain text counts."""
    shown = _unsigned(written.page.text, written.on_list) if mail.html else ""
    return shown if shown or (mail.html and written.page.links) else None


def _around_links(text: str) -> list[str]:
    """Text and links by turns."""
    return URL.split(text) if "://" in text or "www." in text else [text]


def _unsigned(text: str, on_list: bool) -> str:
    """The text without what it signs off with."""
    if not text:
        return ""
    own = _without_legal_notices(text.rstrip())
    for rule in FOOTER_RULE.finditer(own, max(0, len(own) - MAX_FOOTER_CHARS)):
        # Outside list mail a ruled line is decoration; only "-- " starts a signature.
        if (on_list or len(rule[0]) < 6) and own[: rule.start()].strip():
            own = own[: rule.start()]
            break
    above, _, last_line = own.rstrip().rpartition("\n")
    own = above if _TAGLINE.fullmatch(last_line.strip()) else own
    return own.strip()[:_MAX_OWN_CHARS].replace("\n>From ", "\nFrom ")


def _without_legal_notices(text: str) -> str:
    if not _says_secret(text):
        return text
    first, *others = text.lstrip().split("\n\n")
    kept = [each for each in others if not (_says_secret(each) and _ASTRAY.search(each))]
    return "\n\n".join([first, *kept])


def _says_secret(text: str) -> bool:
    return any(stem in text for stem in _SECRET)
