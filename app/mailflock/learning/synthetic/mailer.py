"""Invented mail programs. Each has its own habits in headers, MIME and markup."""

import base64
import binascii
import textwrap
from collections.abc import Callable
from dataclasses import dataclass, field
from email.header import Header
from random import Random

from mailflock.learning.synthetic.language import filled, name, token_pattern

_OPTIONAL_HEADERS = (
    *("X-Mailer", "User-Agent", "X-Priority", "Importance"),
    *("Content-Language", "Thread-Index", "Organization", "Feedback-ID"),
)
_TAGS = ("div", "div", "span", "center", "font", "b", "section", "table")
_ATTRIBUTES = ("class", "align", "id", "dir", "lang", "role", "style", "style", "style", "width")
_PROPERTIES = ("margin", "padding", "line-height", "border-width", "max-width", "border-radius")
_ENCODERS: dict[str, Callable[[bytes], bytes]] = {
    "8bit": bytes,
    "base64": base64.encodebytes,
    "quoted-printable": binascii.b2a_qp,
}

File = tuple[str, bytes]
"""A content type and the content."""


@dataclass(slots=True)
class Draft:
    sender: str
    subject: str
    paragraphs: list[str]
    """One that starts with http is a link, or a remote picture if it ends with .png."""
    files: list[File] = field(default_factory=list)
    inline: int = 0
    """How many of the files the HTML shows."""
    headers: dict[str, str] = field(default_factory=dict)
    quoted: list[str] = field(default_factory=list)
    markup: str = ""
    """A template's own, inside the mailer's frame."""


class Mailer:
    def __init__(self, chance: Random, parts: str, frame_elements: int) -> None:
        """Makes up a mail program. `parts` is plain, html or both."""
        self._parts = parts
        optional = chance.sample(_OPTIONAL_HEADERS, chance.choice([0, 0, 1, 2, 3, 5]))
        self._fixed = {each: f"{name(chance)} {filled(chance, '9.9')}" for each in optional}
        self._order = ["From", "To", "Subject", "Date", "Message-ID", "MIME-Version", *optional]
        # Many programs share the plainest habits.
        if chance.random() < 0.7:
            chance.shuffle(self._order)
        if chance.random() < 0.1:
            self._order.remove(chance.choice(["Date", "Message-ID"]))
        self._id, self._boundary = token_pattern(chance), "=_" + token_pattern(chance)
        self._encoding = chance.choice(["8bit", "8bit", "quoted-printable", "base64"])
        self._width = chance.choice([72, 76, 10_000])
        self._above, self._below = (markup(chance, frame_elements // 2) for _ in range(2))
        self._paragraph = chance.choice(["<p>", "<div>", "<br><br>", _opening(chance, "p")])

    def write(self, chance: Random, draft: Draft) -> bytes:
        values = self._fixed | {
            "From": draft.sender,
            "To": f"{name(chance)}@example.org",
            "Subject": Header(draft.subject).encode(),
            "Date": filled(chance, "Mon, 02 Mar 2026 19:09:09 +0000"),
            "Message-ID": f"<{filled(chance, self._id)}@{draft.sender.rpartition('@')[2].rstrip('>')}>",
            "MIME-Version": "1.0",
        }
        headers = {each: values[each] for each in self._order} | draft.headers
        texts = [] if self._parts == "html" else [self._text("plain", self._plain(draft))]
        texts += [] if self._parts == "plain" else [self._text("html", self._html(draft))]
        files = [_part(kind, "base64", content) for kind, content in draft.files]
        body = self._multipart(chance, "mixed", [self._multipart(chance, "alternative", texts), *files])
        return "".join(f"{each}: {value}\n" for each, value in headers.items()).encode() + body

    def _plain(self, draft: Draft) -> str:
        quoted = [textwrap.indent(textwrap.fill(each), "> ") for each in draft.quoted]
        own = [textwrap.fill(each, self._width, break_long_words=False) for each in draft.paragraphs]
        return "\n\n".join(own + quoted) + "\n"

    def _html(self, draft: Draft) -> str:
        own = "".join(self._paragraph + _as_html(each) for each in draft.paragraphs)
        pictures = '<img src="cid:picture">' * draft.inline
        quoted = f'<blockquote type="cite">{"<p>".join(draft.quoted)}</blockquote>' if draft.quoted else ""
        return f"<html><body>{self._above}{draft.markup}{own}{pictures}{self._below}{quoted}</body></html>\n"

    def _text(self, subtype: str, text: str) -> bytes:
        return _part(f"text/{subtype}; charset=utf-8", self._encoding, text.encode())

    def _multipart(self, chance: Random, subtype: str, parts: list[bytes]) -> bytes:
        if len(parts) == 1:
            return parts[0]
        boundary = filled(chance, self._boundary).encode()
        head = b'Content-Type: multipart/%b; boundary="%b"\n' % (subtype.encode(), boundary)
        return (b"\n--%b\n" % boundary).join([head, *parts]) + b"\n--%b--\n" % boundary


def markup(chance: Random, elements: int) -> str:
    """Returns empty elements, with the repetition that layouts have."""
    kinds = [(tag, _opening(chance, tag)) for tag in chance.choices(_TAGS, k=1 + elements // 3)]
    return "".join(f"{opening}</{tag}>" for tag, opening in chance.choices(kinds, k=elements))


def _opening(chance: Random, tag: str) -> str:
    attributes = dict.fromkeys(chance.sample(_ATTRIBUTES, chance.randint(0, 3)))
    style = ";".join(f"{each}:{chance.randint(1, 30)}px" for each in chance.sample(_PROPERTIES, 2))
    return (
        "<" + " ".join([tag, *(f'{each}="{style if each == "style" else 100}"' for each in attributes)]) + ">"
    )


def text_file(paragraphs: list[str], frame: str | None = None) -> File:
    """Returns a readable attachment. With a `frame` of markup it is a page, and else it stands for a PDF."""
    if frame is None:
        return "text/plain", "\n\n".join(paragraphs).encode()
    return "text/html", (frame + "".join(f"<p>{_as_html(each)}" for each in paragraphs)).encode()


def _as_html(paragraph: str) -> str:
    if not paragraph.startswith("http"):
        return paragraph
    return f'<img src="{paragraph}">' if paragraph.endswith(".png") else f'<a href="{paragraph}">&raquo;</a>'


def _part(content_type: str, encoding: str, content: bytes) -> bytes:
    # A text file has no charset here, unlike a body.
    attached = "Content-Disposition: attachment\n" * (content_type in ("text/plain", "text/html"))
    head = f"Content-Type: {content_type}\n{attached}Content-Transfer-Encoding: {encoding}\n\n"
    return head.encode() + _ENCODERS[encoding](content)
