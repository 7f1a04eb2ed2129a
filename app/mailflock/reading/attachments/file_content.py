"""What an attached file says."""

from collections.abc import Iterable

import msgspec

from mailflock.reading.limits import MAX_ELEMENTS, MAX_LINKS, MAX_WORDS

_MAX_CHARS = 16 * MAX_WORDS
_MAX_LINK_CHARS = 4000


class FileContent(msgspec.Struct, frozen=True):
    text: str = ""
    links: list[str] = []
    tags: list[str] = []
    """As `Page.tags`."""
    codes: list[str] = []
    """The links that QR codes hold."""
    is_only_code: bool = False
    """Whether it is a picture that shows little else."""


EMPTY = FileContent()


def combined(parts: Iterable[FileContent]) -> FileContent:
    """Within the limits."""
    parts = list(parts)
    text = "\n\n".join(filter(None, (each.text.strip() for each in parts)))[:_MAX_CHARS]
    return FileContent(
        text.encode(errors="replace").decode().replace("\r\n", "\n"),
        _distinct(link for each in parts for link in each.links),
        [tag[:_MAX_LINK_CHARS] for each in parts for tag in each.tags][:MAX_ELEMENTS],
        _distinct(link for each in parts for link in each.codes),
        bool(parts) and all(each.is_only_code for each in parts),
    )


def _distinct(links: Iterable[str]) -> list[str]:
    return list({link[:_MAX_LINK_CHARS]: None for link in links if link[:4].lower() == "http"})[:MAX_LINKS]
