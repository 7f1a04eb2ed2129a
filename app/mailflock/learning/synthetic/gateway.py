"""A company's mail gateway, which puts the same tag, banner, footer and link wrapper on all mail."""

import base64
import email
import re
from dataclasses import dataclass
from email.header import Header, decode_header, make_header
from email.message import Message
from random import Random
from typing import Self, cast
from urllib.parse import quote

from xxhash import xxh3_128_hexdigest

from mailflock.learning.synthetic.language import Language, between, domain, name
from mailflock.learning.synthetic.mailer import markup

_PLAIN_LINK = re.compile(r"""https?://[^\s<>"']+""")
_HTML_LINK = re.compile(r"""(?<=href=["'])https?://[^\s<>"']+""", re.IGNORECASE)
_BODY = re.compile(r"(.*?<body[^>]*>)?(.*?)(</body>.*)?", re.IGNORECASE | re.DOTALL)


@dataclass(frozen=True, slots=True)
class Gateway:
    tag: str = ""
    banner: tuple[str, ...] = ()
    footer: tuple[str, ...] = ()
    wrapper: str = "{link}"
    """With {link}, {escaped} or {token}. A token alone hides the link for good."""
    box: str = "<div>"
    """The markup above each of its paragraphs."""

    @classmethod
    def invented(cls, chance: Random, language: Language) -> Self:
        def said(share: float, most: int) -> tuple[str, ...]:
            return tuple(language.paragraphs(chance, chance.randint(10, most) * (chance.random() < share)))

        host = f"https://{name(chance)}.{domain(chance)}"
        wrapper = chance.choice(["{link}", host + "/?u={escaped}&t={token}", host + "/s/{token}"])
        tag = chance.choice(["", "[{}]", "[{}]", "*{}*", "{}:"]).format(name(chance).upper())
        box = f'<div style="padding:{chance.randint(1, 9)}pt">{markup(chance, between(chance, 1, 10))}'
        return cls(tag, said(0.9, 50), said(0.3, 50), wrapper, box)

    def passed(self, raw: bytes) -> bytes:
        mail = email.message_from_bytes(raw)
        for kind in ("text/plain", "text/html"):
            if part := next((each for each in mail.walk() if each.get_content_type() == kind), None):
                self._rewrite(part, raw)
        if self.tag and "subject" in mail:
            subject = make_header(decode_header(mail["subject"]))
            mail.replace_header("subject", Header(f"{self.tag} {subject}").encode())
        return mail.as_bytes()

    def _rewrite(self, part: Message, raw: bytes) -> None:
        def wrapped(link: re.Match[str]) -> str:
            token = xxh3_128_hexdigest(raw + link[0].encode())
            return self.wrapper.format(link=link[0], escaped=quote(link[0], safe=""), token=token)

        text = cast(bytes, part.get_payload(decode=True)).decode(part.get_content_charset("utf-8"), "replace")
        if part.get_content_subtype() == "plain":
            text = "\n\n".join([*self.banner, _PLAIN_LINK.sub(wrapped, text).rstrip(), *self.footer]) + "\n"
        elif page := _BODY.fullmatch(_HTML_LINK.sub(wrapped, text)):
            above, below = self._boxed(self.banner), self._boxed(self.footer)
            text = "".join([page[1] or "", above, page[2], below, page[3] or ""])
        part.set_param("charset", "utf-8", requote=False, replace=True)
        del part["content-transfer-encoding"]
        part["Content-Transfer-Encoding"] = "base64"
        part.set_payload(base64.encodebytes(text.encode()).decode())

    def _boxed(self, paragraphs: tuple[str, ...]) -> str:
        return "".join(f"{self.box}<p>{each}</p></div>" for each in paragraphs)
