"""Holds what a mail's author or template wrote. `kernel/content.c` finds it, with the patterns here."""

import re
from collections.abc import Set
from typing import TYPE_CHECKING, NamedTuple

from mailflock.kernel import native
from mailflock.reading.blocks import Block, LeftOut
from mailflock.reading.mail import Mail
from mailflock.reading.text.body import Body, body_of

if TYPE_CHECKING:  # The sandbox uses this module, and starts faster without NumPy.
    from mailflock.reading.attachments.files import File

REPLY_PREFIX = re.compile(
    r"(?:\[[^\]]{0,40}\]\s*)?(?:re|aw|sv|antw|odp|fwd?|wg|tr|rv|回复|答复|转发)\s*(?:\[\d+\])?\s*[:：]",
    re.IGNORECASE,
)

# What phones and mail apps sign with.
TAGLINE = re.compile(
    r"(?:Sent (?:from|with|via|using) |Get Outlook for |Von meinem .* gesendet|Gesendet (?:von|mit) "
    r"|Envoyé de|Enviado d|Inviato da|Verstuurd van|Skickat från|Отправлено (?:с|из) "
    r"|发自我的|iPhoneから送信).{0,50}"
)
# A legal notice says both that the mail is secret, and what to do if it went astray.
SECRET = ("onfidenti", "ONFIDENTI", "onfidencial", "ertraulich")
_ASTRAY = re.compile(r"intended\s+recipient|addressee|in\s+error|irrtümlich|par\s+erreur|por\s+error")


class Content(NamedTuple):
    """The kernel fills the fields in this order."""

    subject: str
    text: str
    """This is the visible text without its links. It comes from the HTML if that has any."""
    lines: str
    """These are the first lines of the plain-text part, as they were laid out."""
    links: list[str]
    inline_pictures: list[str]
    tags: list[str]
    frame: frozenset[bytes]
    in_thread: bool
    reply_subject: bool
    quotes: bool
    attachments: "tuple[File, ...]"
    common_domains: Set[str]
    whole_text: str | None
    """If paragraphs were left out of `text`, this has them too."""
    enclosed: str
    """This is what its attached files say and link to."""
    only_files: bytes
    """If the mail has nothing but files, this is their digest, and they alone make it a copy."""
    is_sealed: bool
    """A sealed mail is encrypted, and its `text` only stands for its bytes."""


class Remainder(NamedTuple):
    """Holds the content that remains of a mail, all its blocks, and the keys of those that were common."""

    content: Content
    blocks: list[Block]
    common: frozenset[bytes]


def own_content(mail: Mail, body: Body | None = None) -> Content:
    """Returns a mail's content with all its blocks, but without quotes, signature, footer or files."""
    return native.remainder_of(mail, body or body_of(mail), (), LeftOut(nothing=True)).content


def without_legal_notices(text: str) -> str:
    first, *others = text.strip().split("\n\n")
    kept = [each for each in others if not (any(map(each.__contains__, SECRET)) and _ASTRAY.search(each))]
    return "\n\n".join([first, *kept])
