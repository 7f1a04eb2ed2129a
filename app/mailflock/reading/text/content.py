"""Finds what a mail's author or template wrote, without quotes, signature or list footer."""

import re
from collections.abc import Set
from typing import TYPE_CHECKING, NamedTuple

from mailflock.reading.limits import MAX_LINES, MAX_LINKS, MAX_WORDS
from mailflock.reading.links import URL, WRAPPED, unwrapped
from mailflock.reading.mail import Mail
from mailflock.reading.text.body import FOOTER_RULE, MAX_FOOTER_CHARS, Body, body_of

if TYPE_CHECKING:  # The sandbox uses this module, and starts faster without NumPy.
    from mailflock.reading.attachments.files import File

# Enough for MAX_WORDS words even where links and indentation take most of the room.
_MAX_OWN_CHARS = 16 * MAX_WORDS

REPLY_PREFIX = re.compile(
    r"(?:\[[^\]]{0,40}\]\s*)?(?:re|aw|sv|antw|odp|fwd?|wg|tr|rv|回复|答复|转发)\s*(?:\[\d+\])?\s*[:：]",
    re.IGNORECASE,
)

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
    """This is the visible text without its links. It comes from the HTML if that has any."""
    lines: list[str]
    """These are the lines of the plain-text part, as they were laid out."""
    links: list[str]
    inline_pictures: list[str]
    tags: list[str]
    frame: frozenset[bytes]
    in_thread: bool
    reply_subject: bool
    quotes: bool
    patch: bool
    attachments: "tuple[File, ...]" = ()
    common_domains: Set[str] = frozenset()
    enclosed: str = ""
    """This is what its attached files say and link to."""
    whole_text: str | None = None
    """If paragraphs were left out of `text`, this has them too."""
    only_files: bytes = b""
    """If the mail has nothing but files, this is their digest, and they alone make it a copy."""
    is_sealed: bool = False
    """A sealed mail is encrypted, and its `text` only stands for its bytes."""


def own_content(mail: Mail, body: Body | None = None) -> Content:
    """Returns the content of a mail, or of `body` if that is what remains of it. Files are not read."""
    body = body or body_of(mail)
    page, plain = body.page, _without_signature(body.plain, body.on_list) if body.plain else ""
    pieces = _around_links(body, plain)
    links, inline_pictures = [], []
    for link in page.links:
        if (scheme := link[:4].lower()) == "http":
            links.append(link)
        elif scheme == "cid:":
            inline_pictures.append(link)
    links = distinct = list(dict.fromkeys(links + pieces[1::2]))[: 2 * MAX_LINKS]
    if any(map(WRAPPED.search, distinct)) and (links := list(map(unwrapped, distinct))) != distinct:
        plain = URL.sub(lambda link: unwrapped(link[0]), plain, 2 * MAX_LINKS)
    return Content(
        subject=body.subject,
        text=" ".join(pieces[::2]),
        lines=plain.split("\n", MAX_LINES)[:MAX_LINES] if plain else [],
        links=list(dict.fromkeys(links))[:MAX_LINKS],
        inline_pictures=inline_pictures[:MAX_LINKS],
        tags=page.tags,
        frame=page.frame,
        in_thread=body.in_thread,
        reply_subject=any(map(REPLY_PREFIX.match, (mail.subject, body.subject))),
        quotes=body.quotes,
        patch=_PATCH_SUBJECT.search(mail.subject) is not None,
    )


def own_text(body: Body) -> str:
    """Returns the `text` that `own_content` would, for less work."""
    return " ".join(_around_links(body, _without_signature(body.plain, body.on_list))[::2])


def _around_links(body: Body, plain: str) -> list[str]:
    """Returns text and links by turns. They are the HTML's, unless that has neither text nor links."""
    shown = _without_signature(body.page.text, body.on_list) if body.has_html else ""
    text = shown if shown or (body.has_html and body.page.links) else plain
    return URL.split(text) if "://" in text or "www." in text else [text]


def _without_signature(text: str, on_list: bool) -> str:
    """Returns the text without its signature, list footer, legal notice and phone's tagline."""
    own = text.rstrip()
    if any(map(own.__contains__, _SECRET)):
        own = _without_legal_notices(own)
    for rule in FOOTER_RULE.finditer(own, max(0, len(own) - MAX_FOOTER_CHARS)):
        # Outside list mail a ruled line is decoration; only "-- " starts a signature.
        if (on_list or len(rule[0]) < 6) and own[: rule.start()].strip():
            own = own[: rule.start()]
            break
    above, _, last_line = own.rstrip().rpartition("\n")
    own = above if _TAGLINE.fullmatch(last_line.strip()) else own
    return own.strip()[:_MAX_OWN_CHARS].replace("\n>From ", "\nFrom ")


def _without_legal_notices(text: str) -> str:
    first, *others = text.lstrip().split("\n\n")
    kept = [each for each in others if not (any(map(each.__contains__, _SECRET)) and _ASTRAY.search(each))]
    return "\n\n".join([first, *kept])
