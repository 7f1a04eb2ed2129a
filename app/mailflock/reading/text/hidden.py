"""Takes out of an HTML document what its reader does not see."""

import re
from collections.abc import Callable, Set
from functools import lru_cache, partial
from itertools import islice, repeat
from operator import attrgetter

from PIL import ImageColor
from turbohtml import Document, Element, SelectorSyntaxError

from mailflock.reading.limits import MAX_HIDDEN_CHECKS, MAX_STYLE_CHARS, MAX_STYLE_RULES, MAX_WORDS

_NO_ROOM, _CLIPPED = r"(?:max-)?(?:height|width)\s*:\s*(?:0(?![.\d])|1px)", r"overflow\s*:\s*hidden"
_NOT_SHOWN = (
    r"display\s*:\s*none|visibility\s*:\s*hidden|opacity\s*:\s*(?:0(?![.\d]*[1-9])|0?\.0)"
    rf"|{_NO_ROOM}.{{0,200}}{_CLIPPED}|{_CLIPPED}.{{0,200}};\s*{_NO_ROOM}"
    r"|(?:(?:margin-)?(?:left|top)|right|text-indent)\s*:\s*-(?:\d{4}|999|\d{3}r?em)"
    r"|(?:margin|padding)-top\s*:\s*(?:[2-9]\d{3}|\d{5})"
    r"|clip\s*:\s*rect\((?>[01](?:px)?[\s,]*+){4}\)|transform\s*:\s*scale\(0\)"
)
_TINY = (
    r"font-size\s*:\s*(?:0(?![.\d]*[1-9])|(?:[0-2](?:\.\d+)?|\.\d++)p[xt]|0?\.[01]\d*+r?em|1?\d%)"
    r"|font\s*:\s*[01](?:p[xt])?[/ ]"
)
_CLEAR = r"color\s*:\s*(?:transparent|rgba\([^()]{5,20},\s*+0(?:\.0\d*+)?\s*+\))"
_WHITE = r"(?:#?(?:f[\da-f]){3}|#fff|white|rgb\(\s*25\d\s*,\s*25\d\s*,\s*25\d\s*\))(?!\w)"
# A semicolon is put before each style, because the regex engine finds a literal start much faster.
_SUSPECT_STYLE = re.compile(
    rf";\s*(?:(?P<not_shown>{_NOT_SHOWN})|(?P<tiny>{_TINY})|color\s*:\s*{_WHITE}"
    rf"|(?P<clear>{_CLEAR})|(?P<outlook>mso-hide\s*:\s*all)|(?P<override>unicode-bidi\s*:\s*\w++-override))",
    re.IGNORECASE,
)
_WHITE_COLOUR = re.compile(rf"^\s*{_WHITE}", re.IGNORECASE)
_BACKGROUND = re.compile(r"background(?:-color|-image)?\s*:\s*([^;]*)", re.IGNORECASE)
_COLOUR = r"\s*+(#?\w{3,20}+(?:\([^()]{5,30}+\))?)"
_INK = re.compile(rf";\s*+color\s*+:{_COLOUR}", re.IGNORECASE)
_INK_IN_STYLE = re.compile(r"(?<!-)color\s*+:", re.IGNORECASE)
_GROUND = re.compile(rf"background(?:-color)?\s*+:{_COLOUR}", re.IGNORECASE)
_REVERSED = "bdo[dir=rtl i], [style*=-override][style*=rtl], [style*=-override][dir=rtl i]"
_COLOURED = "[style*=color], [style*=background], [color], [bgcolor]"
_COMMENT = re.compile(r"/\*.*?(?:\*/|\Z)|<!--|-->", re.DOTALL)
# Rules for some screens only, as in responsive layouts, hide nothing on the others.
_AT_RULE = re.compile(r"@(?!media\s++(?:all|screen)\s*+\{)[^{};@]*+(?:;|\{(?>[^{}]++|\{[^{}]*+\})*+\}?)")
_RULE = re.compile(r"(?<![^{}])([^{}]*+)\{([^{}]*+)\}")
# One that ends in a class or id, with up to two ancestors. Others, such as `:hover`, are for layout.
_SELECTOR = re.compile(r"\s*+(?:[\w.#-]++[\s>]++){0,2}(\w*+[.#][\w.#-]++)\s*+")
_UNSEEN_TAGS = ("textarea", "select", "iframe", "noembed", "noframes", "title")
_UNSEEN = ", ".join(["[hidden]", *_UNSEEN_TAGS])
NAMES_THAT_HIDE = frozenset({"style", "color", "bgcolor", "bdo", "hidden", *_UNSEEN_TAGS})
"""A document without any element or attribute of these names hides nothing."""
_values: Callable[[Document, str], list[str]] = Document.xpath  # type: ignore[assignment]


def drop_hidden(document: Document, names: Set[str]) -> None:
    """Removes the elements that are not shown, are too small to read, or have their ground's colour.

    It also puts text that is styled to run backwards between the characters that say so. `names` are those of
    `NAMES_THAT_HIDE` that the document may have.
    """
    sheets = islice(document.iter_elements(("style",)), MAX_STYLE_RULES) if "style" in names else ()
    if "{" in (sheet := "".join(map(attrgetter("text"), sheets))):
        _apply_hiding_rules(document, sheet)
    if "hidden" in names or not names.isdisjoint(_UNSEEN_TAGS):
        document.remove(_UNSEEN)
    if _SUSPECT_STYLE.search(styles := ";".join(["", *(distinct := _styles_in(document, names))])):
        _drop_styled_away(document, {each for each in distinct if _SUSPECT_STYLE.search(f";{each}")})
        styles = ";".join(["", *_styles_in(document, names)])
    if "color" in names:
        for element in document.find_all("font", attrs={"color": _WHITE_COLOUR}, limit=MAX_HIDDEN_CHECKS):
            if _is_white_on_white(element):
                element.extract()
    inks = {*_INK.findall(styles), *(_values(document, "//font/@color") if "color" in names else ())}
    if 0 < len(inks) <= MAX_HIDDEN_CHECKS:
        grounds = {*_GROUND.findall(styles), *(_values(document, "//@bgcolor") if "bgcolor" in names else ())}
        # White is done with above.
        shades = set(map(_shade, grounds)) - {None, (15, 15, 15)} if len(grounds) <= MAX_HIDDEN_CHECKS else ()
        if shades and (camouflaged := [ink for ink in inks if _shade(ink) in shades]):
            _drop_camouflaged(document, camouflaged)
    for element in document.select(_REVERSED)[:MAX_WORDS] if "bdo" in names or "-override" in styles else ():
        element.insert_adjacent_html("afterbegin", "\u202e")
        element.insert_adjacent_html("beforeend", "\u202c")


def _styles_in(document: Document, names: Set[str]) -> list[str]:
    """Returns each style once, as most stand on many elements."""
    return list(dict.fromkeys(_values(document, "//@style"))) if "style" in names else []


def _drop_styled_away(document: Document, suspects: set[str]) -> None:
    for element in document.find_all(attrs={"style": suspects.__contains__}, limit=MAX_HIDDEN_CHECKS):
        if any(map(partial(_hides, element), _SUSPECT_STYLE.finditer(f";{element.attr('style')}"))):
            element.extract()


@lru_cache(maxsize=1024)
def _shade(colour: str) -> tuple[int, ...] | None:
    """Returns a colour in steps so coarse that the eye can hardly tell two of one step apart."""
    try:
        channels = ImageColor.getrgb(colour.strip())
    except ValueError:
        return None
    # What shows through a fourth channel is not known.
    return tuple(channel >> 4 for channel in channels) if len(channels) == 3 else None


def _drop_camouflaged(document: Document, inks: list[str]) -> None:
    """Removes the elements that are written in one of `inks` on a ground of the same shade."""
    styled = document.find_all(attrs={"style": _INK_IN_STYLE}, limit=MAX_HIDDEN_CHECKS)
    for element in styled + document.find_all("font", attrs={"color": True}, limit=MAX_HIDDEN_CHECKS):
        ink = (_INK.findall(f";{element.attr('style')}") or [element.attr("color")])[-1]
        # A link has a colour of its own, and a class may give the element another ground.
        if ink not in inks or element.tag == "a" or element.select_one(f"{_COLOURED}, a, img"):
            continue
        if ground := element.closest("[style*=background], [background], [bgcolor], a[class], td[class]"):
            style = ground.attr("style") or ""
            colour = (_GROUND.findall(style) or [ground.attr("bgcolor") or ""])[-1]
            if _shade(colour) == _shade(ink) and "url(" not in style and not ground.attr("background"):
                element.extract()


def _apply_hiding_rules(document: Document, sheet: str) -> None:
    """Moves the rules of a style sheet that hide something into the elements' own styles."""
    # White text may stand on a ground that another rule colours.
    has_ground = "background" in sheet.lower()
    hiding: list[tuple[str, str]] = []
    for selectors, style in _RULE.findall(_AT_RULE.sub("", _COMMENT.sub("", sheet[:MAX_STYLE_CHARS]))):
        ways = set(map(attrgetter("lastgroup"), _SUSPECT_STYLE.finditer(f";{style}")))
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
    if declaration["outlook"]:
        # A button that is hidden from Outlook has a twin that only Outlook shows.
        return element.tag != "a" and element.select_one("a, img") is None
    if declaration["clear"]:
        return "background" not in declaration.string and element.select_one(_COLOURED) is None
    return not declaration["override"] and _is_white_on_white(element)


def _is_white_on_white(element: Element) -> bool:
    if element.select_one(_COLOURED):
        return False
    for each in (element, *element.ancestors):
        if isinstance(each, Element):
            styled = _BACKGROUND.search(each.attr("style") or "")
            background = styled[1] if styled else each.attr("background") or each.attr("bgcolor")
            if background:
                return _WHITE_COLOUR.match(background) is not None
    return True
