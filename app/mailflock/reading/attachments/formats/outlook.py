"""Finds the body among the properties in which Outlook keeps a mail, in .msg files and in winmail.dat."""

import re
from collections.abc import Mapping
from contextlib import suppress
from typing import NamedTuple

import compressed_rtf

from mailflock.reading.mail import Attachment
from mailflock.reading.text.charsets import decoded

BODY, _RTF, _HTML, _HTML_PAGE, _PAGE = 0x1000, 0x1009, 0x1013, 0x3FDE, 0x3FFD
_CHARSETS = {65001: "utf-8", 20127: "us-ascii", 20866: "koi8-r"}
_CHARSETS |= {50220: "iso-2022-jp", 51932: "euc-jp", 51949: "euc-kr"}
# Outlook may keep HTML inside RTF ([MS-OXRTFEX]). What only the RTF needs stands between two \htmlrtf.
_ONLY_RTF = re.compile(r"\\htmlrtf(?!0).*?\\htmlrtf0 ?|\{\\\*\\mhtmltag[^}]*+\}", re.DOTALL)
_RTF_TOKEN = re.compile(
    r"\\u(-?\d++) ?(?:\\'..|\?)?|((?>\\'[\da-f]{2})++)|\\([a-z]++)-?\d*+ ?|\\([\\{}])|\\\*|[{}\r\n]"
)


class Properties(NamedTuple):
    values: Mapping[tuple[int, int], bytes]
    """The keys are each property's number and type."""
    page: int = 1252

    def text(self, name: int) -> str:
        if wide := self.values.get((name, 0x1F)):
            return wide.decode("utf-16-le", "replace").rstrip("\0")
        return decoded(self.values.get((name, 0x1E), b""), self.charset(_PAGE)).rstrip("\0")

    def line(self, name: int) -> str:
        return " ".join(self.text(name).split())

    def charset(self, name: int) -> str:
        page = int.from_bytes(self.values.get((name, 3), b"")[:4], "little") or self.page
        return _CHARSETS.get(page) or (f"iso-8859-{page - 28590}" if 28590 < page < 28606 else f"cp{page}")


def bodies_in(properties: Properties) -> list[Attachment]:
    """Returns the forms of the mail's body, with the plainest first."""
    plain, markup = properties.text(BODY), properties.text(_HTML)
    markup = markup or decoded(properties.values.get((_HTML, 0x102), b""), properties.charset(_HTML_PAGE))
    bodies = [Attachment("text/plain", "", plain.encode(), "utf-8")] if plain else []
    if not markup and (packed := properties.values.get((_RTF, 0x102))):
        with suppress(Exception):  # The library raises nothing more specific.
            if b"\\fromhtml" in (rtf := compressed_rtf.decompress(packed))[:200]:
                markup = _html_in(rtf.decode("latin-1"))
            elif not plain:
                return [Attachment("application/rtf", "", rtf)]
    page = Attachment("text/html", "", markup.encode(errors="replace"), "utf-8")
    return [*bodies, page] if markup else bodies


def _html_in(rtf: str) -> str:
    page = re.search(r"\\ansicpg(\d+)", rtf)

    def plain(token: re.Match[str]) -> str:
        if token[1]:
            return chr(int(token[1]) % 0x10000)
        if token[2]:
            return decoded(bytes.fromhex(token[2].replace("\\'", "")), f"cp{page[1] if page else 1252}")
        return token[4] or {"par": "\n", "line": "\n", "tab": "\t"}.get(token[3], "")

    return _RTF_TOKEN.sub(plain, _ONLY_RTF.sub("", rtf[rtf.index("{\\*\\htmltag") :]))
