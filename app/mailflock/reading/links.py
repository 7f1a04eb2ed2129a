"""Links as their author wrote them, before a gateway or a click counter wrapped them."""

import binascii
import re
from urllib.parse import unquote

# Two gateways in a row are common, and the sender's click counter may be inside both.
_MAX_WRAPPERS = 4
_MAX_WRAPPED_CHARS = 4000
# Wrappers are known by their shape, which is a whole link inside another, and never by their host.
_INNER = re.compile(
    r"(?<=[=/_?])(?:(?P<escaped>https?%(?:25)?3[Aa][^&/]*+)"
    r"|(?P<plain>https?://?[^/].*+)"
    r"|(?P<dashed>https?-3A__[^&]*+)"  # URL Defense, version 2
    r"|(?P<base64>aHR0c[\w+-]*+))"
)
_DASHED = str.maketrans("-_", "%/")
_URL_SAFE = str.maketrans("-_", "+/")


def unwrapped(link: str) -> str:
    for _ in range(_MAX_WRAPPERS):
        if not (inner := _INNER.search(link, len("http://"), _MAX_WRAPPED_CHARS)):
            break
        link = _decoded(inner)
    return link


def _decoded(inner: re.Match[str]) -> str:
    text = inner[0]
    if inner["escaped"]:
        return unquote(unquote(text) if "%25" in text[:8] else text)
    if inner["dashed"]:
        return unquote(text.translate(_DASHED))
    if inner["base64"]:
        digits = text.translate(_URL_SAFE).encode("ascii", "ignore")
        return binascii.a2b_base64(digits[: len(digits) - (len(digits) % 4 == 1)] + b"==").decode(
            errors="ignore"
        )
    # The wrapper's own parameters follow; in URL Defense, version 3, they come after "__;".
    text = text.partition("&" if inner.string[inner.start() - 1] == "=" else "__;")[0]
    return text if "://" in text[:8] else text.replace(":/", "://", 1)
