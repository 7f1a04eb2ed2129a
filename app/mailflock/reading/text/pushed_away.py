"""Cuts off the filler that stands below several screens of blank lines, where no reader looks."""

import re

GAP_LINES = 80
_GAP = re.compile(rf"\n(?>[ \t\r\xa0\u200b-\u200d\u2060\u2800\u3000\ufeff]*+\n){{{GAP_LINES}}}")
_BLANK_MARKUP = re.compile(
    rf"(?><(?:br|/?p|/?div|/?span|/?o:p)\b[^<>]*+>(?>\s|&nbsp;|&#160;)*+){{{GAP_LINES // 2}}}", re.IGNORECASE
)
_NEXT_CELL = re.compile(r"</td>(?>\s|<!--[^<>]*+>)*+<td", re.IGNORECASE)


def above_the_gap(text: str, *, has_links: bool = False) -> str:
    """Returns the text down to its first long gap, or all of it if too little stands above that."""
    if not (gap := _GAP.search(text, len(text) - len(text.lstrip()))):
        return text
    above = text[: gap.start()]
    # One paragraph that leads nowhere may be a gateway's banner, over a mail that starts with blank lines.
    return above if has_links or "://" in above or "\n\n" in above.strip() else text


def markup_above_the_gap(markup: str) -> str:
    """Returns the markup down to its first long run of line breaks and empty paragraphs."""
    if not (gap := _BLANK_MARKUP.search(markup)):
        return markup
    # Blank lines may only pad a column, and then the next column stands beside it and not below.
    above = markup[: gap.start()]
    is_in_a_cell = above.lower().count("<td") > above.lower().count("</td")
    return markup if is_in_a_cell and _NEXT_CELL.search(markup, gap.end()) else above
