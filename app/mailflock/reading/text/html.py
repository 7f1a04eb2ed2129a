"""Finds what a reader sees of an HTML part, and the markup behind it."""

import re
from collections.abc import Iterable, Iterator
from copy import deepcopy
from itertools import islice
from operator import attrgetter
from typing import NamedTuple

import turbohtml
from turbohtml import Document, Element, Node

from mailflock.reading.limits import MAX_ELEMENTS, MAX_TAGS_AT_ONCE
from mailflock.reading.mail import Attachment
from mailflock.reading.text.drawn_codes import LEAST_CELLS, without_drawn_blocks, without_drawn_tables
from mailflock.reading.text.hidden import NAMES_THAT_HIDE, drop_hidden
from mailflock.reading.text.pushed_away import GAP_LINES, above_the_gap, markup_above_the_gap

# Gmail, Yahoo, Apple Mail and Thunderbird mark what they quote.
_QUOTES = "blockquote[type=cite], .gmail_quote, .yahoo_quoted, .moz-cite-prefix"
# Outlook does not enclose the quoted mail, but marks where it starts.
_QUOTE_STARTS = "#divRplyFwdMsg, #appendonsend"

_PIECE = re.compile(rf"(?>[^<]*+<){{{MAX_TAGS_AT_ONCE}}}[^<]*+|.++", re.DOTALL)

_MIN_FRAMED_CHARS = 20
_MAX_SPACERS = 8


class Page(NamedTuple):
    text: str
    whole_text: str
    """This stays as it was rendered, whatever later steps take out of `text`."""
    tags: list[str]
    """Each of `elements` has its name and the names of its attributes here, in document order."""
    links: list[str]
    """These are the targets of links and the sources of pictures."""
    elements: list[Element]
    frame: frozenset[bytes] = frozenset()
    """These are the start tags of the elements that were left out, as `squeezed_tag` gives them."""
    with_quotes: Document | None = None
    """If quoted mail was left out, this is the tree as it was parsed. Nothing ever changes it."""
    drawn: tuple[Attachment, ...] = ()
    """These are pictures of the QR codes that its tables or block characters drew."""
    left_out: tuple[str, ...] = ()
    """These are the links and the text of quoted mail, and of what stands below a long gap."""


NO_PAGE = Page("", "", [], [], [])


def read_html(markup: str, *, is_reply: bool, keeps_quotes: bool = False) -> Page:
    """Returns the page without quoted mail and hidden text. Only in a reply is every blockquote a quote."""
    markup, tables = without_drawn_tables(markup) if markup.count("<td") >= LEAST_CELLS else (markup, [])
    document = _parse_in_pieces(markup) if markup.count("<") > MAX_TAGS_AT_ONCE else _parse(markup)
    start = document.select_one(_QUOTE_STARTS)
    quotes = [start, *start.next_siblings] if start else []
    quotes += document.select(f"blockquote, {_QUOTES}" if is_reply else _QUOTES)
    with_quotes = deepcopy(document) if quotes and not keeps_quotes else None
    for node in () if keeps_quotes else quotes:
        node.extract()
    page = _page_of(document)
    if page.text.count("\n") > GAP_LINES and above_the_gap(page.text, has_links=True) != page.text:
        page = _without_filler(page, markup)._replace(left_out=(*page.links, page.text))
    text, blocks = without_drawn_blocks(page.text) if "█" in page.text else (page.text, [])
    if tables or blocks:
        page = page._replace(text=text, drawn=(*tables, *blocks))
    if with_quotes is None:
        return page
    left_out = (*map(attrgetter("url"), with_quotes.links()), with_quotes.to_text())
    return page._replace(with_quotes=with_quotes, left_out=left_out)


def _without_filler(page: Page, markup: str) -> Page:
    """Returns the page down to its first long gap, if possible without the markup and links below that."""
    above = markup_above_the_gap(markup)
    # Empty table cells read as blank lines too, but may stand side by side.
    if above == markup and "<pre" not in markup and "white-space" not in markup:
        return page
    top = _page_of(_parse_in_pieces(above or " "))
    is_same = top.text.split() == above_the_gap(page.text, has_links=True).split()
    if (text := above_the_gap(page.text, has_links=is_same and bool(top.links))) == page.text:
        return page
    return top if is_same else page._replace(text=text, whole_text=text)


def page_with_quotes(page: Page) -> Page:
    """Returns the page as it reads with the mail that it quotes, without parsing it again."""
    return page if page.with_quotes is None else _page_of(deepcopy(page.with_quotes))


def _parse(markup: str) -> Document:
    return turbohtml.parse(markup, positions=False, allow_declarative_shadow_roots=False)


def _parse_in_pieces(markup: str) -> Document:
    """Parses very long markup in pieces, each of which starts with no element open."""
    document, *others = map(_parse, _PIECE.findall(markup))
    for other in others:
        if document.root and other.root:
            document.root.extend(list(other.root.children))
    return document


def _page_of(document: Document) -> Page:
    """Returns what a reader sees of a document, which it changes on the way."""
    elements = list(islice(document.iter_elements(), MAX_ELEMENTS))
    tags = [" ".join((each.tag, *each.attrs)) for each in elements]
    links = list(map(attrgetter("url"), document.links()))
    is_whole = len(elements) < MAX_ELEMENTS
    if names := NAMES_THAT_HIDE.intersection(" ".join(set(tags)).split()) if is_whole else NAMES_THAT_HIDE:
        drop_hidden(document, names)
    # The text renderer sets table cells side by side and gives up on deep tables; blocks are safe.
    for cell in list(document.iter_elements(("table", "tr", "td", "th"))):
        cell.tag = "div"
    text = document.to_text()
    return Page(text, text, tags, links, elements)


def without_frames(page: Page, rest: str, paragraphs: list[str]) -> Page:
    """Returns the page with the `rest` of its text, and without elements that hold only `paragraphs`."""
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
    tags = dict(zip(page.elements, page.tags, strict=True))
    kept = [element for element in tags if element not in frame]
    gone = frozenset(_start_tag(each, tag) for each, tag in tags.items() if each in frame and " " in tag)
    own_links = [link for link in page.links if link not in links]
    own_tags = list(map(tags.__getitem__, kept))
    return page._replace(text=rest, tags=own_tags, links=own_links, elements=kept, frame=gone)


def _spacers(siblings: Iterable[Node]) -> Iterator[Element]:
    """Yields the line breaks and rules that set a frame off."""
    for node in islice(siblings, _MAX_SPACERS):
        if isinstance(node, Element) and node.tag in ("br", "hr"):
            yield node
        elif isinstance(node, Element) or node.text.strip():
            return


def squeezed_tag(tag: bytes) -> bytes:
    """Returns a form of a start tag that is the same as it was written and as it was parsed."""
    return tag.translate(None, b"<=/'\" \t\r\n0123456789").lower()


def _start_tag(element: Element, tag: str) -> bytes:
    attributes = [name + (element.attr(name) or "") for name in element.attrs]
    return squeezed_tag("".join([tag.partition(" ")[0], *attributes]).encode(errors="replace"))
