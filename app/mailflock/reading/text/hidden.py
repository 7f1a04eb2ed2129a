"""Takes out of an HTML document what its reader does not see."""

import re
from functools import partial
from itertools import islice, repeat
from operator import attrgetter

from turbohtml import Document, Element, SelectorSyntaxError

from mailflock.reading.limits import MAX_HIDDEN_CHECKS, MAX_STYLE_CHARS, MAX_STYLE_RULES

_NOT_SHOWN = (
    r"display\s*:\s*none|visibility\s*:\s*hidden|opacity\s*:\s*0(?![.\d]*[1-9])"
    r"|(?:max-)?height\s*:\s*0(?![.\d]).{0,200}overflow\s*:\s*hidden|(?:left|text-indent)\s*:\s*-\d{4}"
)
_TINY = r"font-size\s*:\s*(?:0(?![.\d]*[1-9])|[0-2](?:\.\d+)?p[xt])"
_WHITE = r"(?:#?(?:f[\da-f]){3}|#fff|white|rgb\(\s*25\d\s*,\s*25\d\s*,\s*25\d\s*\))(?!\w)"
_SUSPECT_STYLE = re.compile(
    rf"(?:^|;)\s*(?:(?P<not_shown>{_NOT_SHOWN})|(?P<tiny>{_TINY})|color\s*:\s*{_WHITE})", re.IGNORECASE
)
_WHITE_COLOUR = re.compile(rf"^\s*{_WHITE}", re.IGNORECASE)
_BACKGROUND = re.compile(r"background(?:-color|-image)?\s*:\s*([^;]*)", re.IGNORECASE)
_COMMENT = re.compile(r"/\*.*?(?:\*/|\Z)|<!--|-->", re.DOTALL)
# Rules for some screens only, as in responsive layouts, hide nothing on the others.
_AT_RULE = re.compile(r"@(?!media\s++(?:all|screen)\s*+\{)[^{};@]*+(?:;|\{(?>[^{}]++|\{[^{}]*+\})*+\}?)")
_RULE = re.compile(r"(?<![^{}])([^{}]*+)\{([^{}]*+)\}")
# One that ends in a class or id, with up to two ancestors. Others, such as `:hover`, are for layout.
_SELECTOR = re.compile(r"\s*+(?:[\w.#-]++[\s>]++){0,2}(\w*+[.#][\w.#-]++)\s*+")


def drop_hidden(document: Document) -> None:
    """Removes the elements that are not shown, are too small to read, or are white on white."""
    sheet = "".join(map(attrgetter("text"), islice(document.iter_elements(("style",)), MAX_STYLE_RULES)))
    if "{" in sheet:
        _apply_hiding_rules(document, sheet)
    document.remove("[hidden], textarea, select, iframe, noembed, noframes, title")
    for element in document.find_all(attrs={"style": _SUSPECT_STYLE}, limit=MAX_HIDDEN_CHECKS):
        if any(map(partial(_hides, element), _SUSPECT_STYLE.finditer(element.attr("style") or ""))):
            element.extract()
    for element in document.find_all("font", attrs={"color": _WHITE_COLOUR}, limit=MAX_HIDDEN_CHECKS):
        if _is_white_on_white(element):
            element.extract()


def _apply_hiding_rules(document: Document, sheet: str) -> None:
    """Moves the rules of a style sheet that hide something into the elements' own styles."""
    # White text may stand on a ground that another rule colours.
    has_ground = "background" in sheet.lower()
    hiding: list[tuple[str, str]] = []
    for selectors, style in _RULE.findall(_AT_RULE.sub("", _COMMENT.sub("", sheet[:MAX_STYLE_CHARS]))):
        ways = set(map(attrgetter("lastgroup"), _SUSPECT_STYLE.finditer(style)))
        if ways and (any(ways) or not has_ground):
            hiding += zip(selectors.split(","), repeat(style))
    room = MAX_HIDDEN_CHECKS
    for selector, style in hiding[:MAX_STYLE_RULES]:
        try:
            # Each look at an element's ancestors counts, whether it matches or not.
            named = document.select(last[1])[:room] if (last := _SELECTOR.fullmatch(selector)) else []
            room -= len(named)
            elements = [each for each in named if each.matches(selector)]
        except SelectorSyntaxError:
            continue
        for element in elements:
            own = element.attr("style") or ""
            # An element's own style wins.
            kept = [each for each in style.split(";") if each.partition(":")[0].strip() not in own]
            element.attrs["style"] = ";".join([own, *kept])


def _hides(element: Element, declaration: re.Match[str]) -> bool:
    if declaration["not_shown"]:
        return True
    if declaration["tiny"]:
        # Responsive layouts set a size of 0 on a container and a real one inside it.
        return element.select_one("[style*=font], [size]") is None
    return _is_white_on_white(element)


def _is_white_on_white(element: Element) -> bool:
    if element.select_one("[style*=color], [style*=background], [color], [bgcolor]"):
        return False
    for each in (element, *element.ancestors):
        if isinstance(each, Element):
            styled = _BACKGROUND.search(each.attr("style") or "")
            background = styled[1] if styled else each.attr("background") or each.attr("bgcolor")
            if background:
                return _WHITE_COLOUR.match(background) is not None
    return True
