"""What a reader sees of an HTML part, and the markup behind it."""

import re
from collections.abc import Iterable, Iterator
from itertools import islice
from typing import NamedTuple

import turbohtml
from turbohtml import Document, Element, Node

from mailflock.reading.hidden import apply_hiding_rules, drop_hidden
from mailflock.reading.limits import MAX_ELEMENTS, MAX_TAGS_AT_ONCE

# Gmail, Yahoo, Apple Mail and Thunderbird mark what they quote.
_QUOTES = "blockquote[type=cite], .gmail_quote, .yahoo_quoted, .moz-cite-prefix"
# Outlook does not enclose the quoted mail, but marks where it starts.
_QUOTE_STARTS = "#divRplyFwdMsg, #appendonsend"

_PIECE = re.compile(rf"(?>[^<]*+<){{{MAX_TAGS_AT_ONCE}}}[^<]*+|.++", re.DOTALL)

_MIN_FRAMED_CHARS = 20
_MAX_SPACERS = 8


class Page(NamedTuple):
    text: str
    tags: list[str]
    """Each element's name with the names of its attributes, in document order."""
    links: list[str]
    """Targets of links and sources of pictures."""
    elements: list[Element]
    """Those of `tags`."""
    frame: frozenset[bytes] = frozenset()
    """The start tags of elements that were left out, as `squeezed_tag` gives them."""
    has_quotes: bool = False


def read_html(markup: str, *, is_reply: bool, keeps_quotes: bool = False, as_format_1: bool = False) -> Page:
    """Leaves out quoted mail and hidden text. Only in a reply is every blockquote a quote."""
    document = _parsed(markup)
    has_quotes = not keeps_quotes and _drop_quotes(document, is_reply)
    elements = list(islice(document.iter_elements(), MAX_ELEMENTS))
    tags = [" ".join((each.tag, *each.attrs)) for each in elements]
    links = [link.url for link in document.links()]
    if not as_format_1:
        apply_hiding_rules(document)
    drop_hidden(document)
    # The text renderer sets table cells side by side and gives up on deep tables; blocks are safe.
    for cell in list(document.iter_elements(("table", "tr", "td", "th"))):
        cell.tag = "div"
    return Page(document.to_text(), tags, links, elements, has_quotes=has_quotes)


def _parsed(markup: str) -> Document:
    """In pieces, each of which starts with no element open. Nearly all mail is one piece."""
    pieces = _PIECE.findall(markup) if markup.count("<") > MAX_TAGS_AT_ONCE else [markup]
    document, *others = (
        turbohtml.parse(each, positions=False, allow_declarative_shadow_roots=False) for each in pieces
    )
    for other in others:
        if document.root and other.root:
            document.root.extend(list(other.root.children))
    return document


def without_frames(page: Page, paragraphs: list[str]) -> Page:
    """Without the markup and links of the elements that hold nothing but text of one of `paragraphs`."""
    said, frame, links = "\n".join(["".join(each.split()) for each in paragraphs]), set[Element](), set[str]()
    longest = 4 * max(map(len, paragraphs))
    for element in page.elements:
        if element in frame or element.tag in ("html", "body") or len(text := element.text) > longest:
            continue
        text = "".join(text.split())
        # A single word may as well be the mail's own.
        if text and (text in said if len(text) >= _MIN_FRAMED_CHARS else f"\n{text}\n" in f"\n{said}\n"):
            frame.update((element, *islice(element.iter_elements(), MAX_ELEMENTS)))
            links.update(link.url for link in element.links())
            frame.update(_spacers(element.previous_siblings), _spacers(element.next_siblings))
    pairs = list(zip(page.elements, page.tags, strict=True))
    return page._replace(
        tags=[tag for element, tag in pairs if element not in frame],
        links=[link for link in page.links if link not in links],
        elements=[element for element, _ in pairs if element not in frame],
        frame=frozenset(
            _start_tag(element, tag) for element, tag in pairs if element in frame and " " in tag
        ),
    )


def _spacers(siblings: Iterable[Node]) -> Iterator[Element]:
    """The line breaks and rules that set a frame off."""
    for node in islice(siblings, _MAX_SPACERS):
        if isinstance(node, Element) and node.tag in ("br", "hr"):
            yield node
        elif isinstance(node, Element) or node.text.strip():
            return


def squeezed_tag(tag: bytes) -> bytes:
    """The same for a start tag as it was written and as it was parsed."""
    return tag.translate(None, b"<=/'\" \t\r\n0123456789").lower()


def _start_tag(element: Element, tag: str) -> bytes:
    attributes = [name + (element.attr(name) or "") for name in element.attrs]
    return squeezed_tag("".join([tag.partition(" ")[0], *attributes]).encode(errors="replace"))


def _drop_quotes(document: Document, is_reply: bool) -> bool:
    """True if there were any."""
    start = document.select_one(_QUOTE_STARTS)
    quotes = [start, *start.next_siblings] if start else []
    quotes += document.select(f"blockquote, {_QUOTES}" if is_reply else _QUOTES)
    for node in quotes:
        node.extract()
    return bool(quotes)
